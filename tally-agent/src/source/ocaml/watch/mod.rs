//! Adds OCaml's garbage-collection figures to the agent's records.
//!
//! Any call on another user's file can hang, so none is made on the drain path. Jobs go through a
//! router to a thread per user, and exits wait here, for a bounded time, for their answers.

mod pace;
mod ring;
mod router;
mod worker;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;

use crate::event::{Body, Consumer, Gc, GcInterval, Identity, Loss, Record, Text, Timestamp};
use router::{Batch, Router};

/// How long, and among how many others, an exit may wait for its figures.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_WAITING: usize = 32_768;

#[derive(Clone)]
pub struct Settings {
    /// Where to look for the file of a process that has ended, besides its working directory.
    pub directories: Vec<PathBuf>,
    /// tally's own directory, where it also deletes the files that it has read.
    pub scratch: Option<PathBuf>,
    /// How often to write `gc` records.
    pub interval: Duration,
    /// How long a stop waits for the last figures.
    pub grace: Duration,
}

enum Job {
    /// A process has forked or exec'd, and may be about to make a ring.
    Notice {
        pid: u32,
    },
    /// A process is alive. `label` is its `gc` record without the figures.
    Sample {
        label: Box<GcInterval>,
        preexisting: bool,
    },
    Exit(Ended),
    /// An interval is over.
    Report,
}

/// What tells a process's own ring from any other.
struct Ended {
    ticket: u64,
    pid: u32,
    /// The pid in its ring's name.
    own_pid: u32,
    cwd: Option<Text>,
    life: std::ops::Range<Timestamp>,
}

enum Answer {
    Exit {
        ticket: u64,
        gc: Option<Box<Gc>>,
    },
    Interval(Box<GcInterval>),
    /// A ring was found but is not being followed.
    Unfollowed,
}

/// Passes records on to `next`. Without settings it does nothing else.
pub struct WithGc<'a, C> {
    next: &'a mut C,
    settings: Option<Settings>,
    /// Started at the first flush, so that its threads inherit the agent's final privileges.
    router: Option<Router>,
    batch: Batch,
    /// Processes that were noticed in this batch and have not ended in it.
    noticed: HashSet<u32>,
    /// Exits by ticket, so oldest first, and when each came.
    waiting: BTreeMap<u64, (Record, Instant)>,
    tickets: std::ops::RangeFrom<u64>,
    reported_at: Instant,
    unanswered: u64,
    unfollowed: u64,
}

impl<'a, C: Consumer> WithGc<'a, C> {
    pub fn new(next: &'a mut C, settings: Option<Settings>) -> Self {
        Self {
            next,
            settings,
            router: None,
            batch: Batch::default(),
            noticed: HashSet::default(),
            waiting: BTreeMap::new(),
            tickets: 0..,
            reported_at: Instant::now(),
            unanswered: 0,
            unfollowed: 0,
        }
    }

    /// Writes the last interval, and every exit that is waiting, within the grace.
    pub fn finish(mut self) -> Result<()> {
        let Some((router, Settings { grace, .. })) = self.router.take().zip(self.settings.take())
        else {
            return Ok(());
        };
        let answers =
            router.finish(Batch { ends_interval: true, ..std::mem::take(&mut self.batch) });
        self.receive_until(&answers, Instant::now() + grace);
        self.give_up_while(|_, _| true);
        self.pass_flush()
    }

    fn receive_until(&mut self, answers: &Receiver<Answer>, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(answer) = answers.recv_timeout(left)
        {
            self.take(answer);
        }
    }

    fn take(&mut self, answer: Answer) {
        match answer {
            Answer::Exit { ticket, gc } => {
                let Some((mut record, _)) = self.waiting.remove(&ticket) else { return };
                if let Body::Exit(exit) = &mut record.body {
                    exit.gc = gc.map(|gc| *gc);
                }
                self.next.accept(&record);
            }
            Answer::Interval(interval) => self.next.accept(&Record::now(Body::Gc(*interval))),
            Answer::Unfollowed => self.unfollowed += 1,
        }
    }

    /// Lets the oldest exit go without figures while `is_late`, given its wait and the number waiting.
    fn give_up_while(&mut self, is_late: impl Fn(Duration, usize) -> bool) {
        while let Some((_, (_, since))) = self.waiting.first_key_value()
            && is_late(since.elapsed(), self.waiting.len())
            && let Some((_, (record, _))) = self.waiting.pop_first()
        {
            self.next.accept(&record);
            self.unanswered += 1;
        }
    }

    fn pass_flush(&mut self) -> Result<()> {
        for (what, count) in [("gc", &mut self.unanswered), ("ring", &mut self.unfollowed)] {
            if let Some(loss) = Loss::of("ocaml", what, std::mem::take(count)) {
                self.next.accept(&Record::now(Body::Loss(loss)));
            }
        }
        self.next.flush()
    }

    fn hold(&mut self, record: &Record, process: &Identity, uid: u32, start: Timestamp) {
        let ticket = self.tickets.next().unwrap_or_default();
        let (pid, own_pid) = (process.pid, process.ns_pid.unwrap_or(process.pid));
        let ended =
            Ended { ticket, pid, own_pid, cwd: process.cwd.clone(), life: start..record.time };
        self.noticed.remove(&pid);
        self.batch.jobs.push((uid, Job::Exit(ended)));
        self.waiting.insert(ticket, (record.clone(), Instant::now()));
        self.give_up_while(|_, waiting| waiting > MAX_WAITING);
    }
}

impl<C: Consumer> Consumer for WithGc<'_, C> {
    fn accept(&mut self, record: &Record) {
        match &record.body {
            _ if self.settings.is_none() => {}
            Body::Exit(exit) => {
                if let Identity { uid: Some(uid), start_time: Some(start), .. } = exit.identity {
                    return self.hold(record, &exit.identity, uid, start);
                }
            }
            Body::Sample(sample) => {
                let (process, label) = (&sample.identity, label(&sample.identity).into());
                let job = Job::Sample { label, preexisting: process.preexisting };
                self.batch.jobs.extend(process.uid.map(|uid| (uid, job)));
            }
            _ => {}
        }
        self.next.accept(record);
    }

    fn notice(&mut self, pid: u32) {
        if self.settings.is_some() {
            self.noticed.insert(pid);
        }
    }

    fn flush(&mut self) -> Result<()> {
        let Some(settings) = &self.settings else { return self.next.flush() };
        let router = self.router.take().map_or_else(|| Router::start(settings), Ok)?;
        if self.reported_at.elapsed() >= settings.interval {
            (self.reported_at, self.batch.ends_interval) = (Instant::now(), true);
        }
        self.batch.noticed.extend(self.noticed.drain());
        router.send(std::mem::take(&mut self.batch));
        router.answers().for_each(|answer| self.take(answer));
        self.router = Some(router);
        self.give_up_while(|waited, _| waited > PATIENCE);
        self.pass_flush()
    }
}

fn label(process: &Identity) -> GcInterval {
    GcInterval {
        id: process.id.clone(),
        pid: process.pid,
        comm: process.comm.clone(),
        unit: process.placement.unit.clone(),
        container_id: process.placement.container_id.clone(),
        gc: Gc::default(),
    }
}

#[cfg(test)]
mod tests;
