//! Finds and follows the rings of one user's processes.

use std::collections::{BTreeSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::pace::Pace;
use super::ring::Ring;
use super::{Answer, Ended, Job, Settings};
use crate::event::{Gc, GcInterval};
use crate::source::ocaml::gc::Clock;
use crate::source::ocaml::locate::{self, Found};
use crate::source::ocaml::ring::RingError;
use crate::source::proc::{Owner, Proc};

/// The waits between looks at a new process that has no ring. Each sample brings one more look.
const LOOK_AGAIN_AFTER_MS: [u64; 3] = [20, 200, 1000];
/// How many credited rings are remembered, so that none is credited twice.
const REMEMBERED: usize = 1024;

/// How many more rings this user, and all users, may have followed.
pub struct Quota(pub [Arc<Semaphore>; 2]);

struct Followed {
    ring: Ring,
    /// Comes with the process's first sample.
    label: Option<Box<GcInterval>>,
    /// An interval ended before the label came.
    is_report_due: bool,
    /// The process was gone at the last report, and its exit has not come since.
    was_gone: bool,
    _permits: [OwnedSemaphorePermit; 2],
}

pub struct Worker {
    uid: u32,
    settings: Settings,
    quota: Quota,
    answer: Sender<Answer>,
    followed: HashMap<u32, Followed>,
    /// When to look again, at which pid, and how many looks it has had.
    looks: BTreeSet<(Instant, u32, usize)>,
    /// The times of the first events of rings that were credited.
    credited: VecDeque<u64>,
}

impl Worker {
    pub fn new(uid: u32, settings: Settings, quota: Quota, answer: Sender<Answer>) -> Self {
        let (followed, looks, credited) = Default::default();
        Self { uid, settings, quota, answer, followed, looks, credited }
    }

    pub fn run(mut self, queue: &Receiver<Vec<Job>>) {
        let mut pace = Pace::start();
        loop {
            let polls = self.followed.values().map(|followed| followed.ring.next_poll());
            let next = polls.chain(self.looks.first().map(|look| look.0)).min();
            let wait =
                next.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            let jobs = match queue.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                jobs => jobs.unwrap_or_default(),
            };
            for job in jobs {
                self.take(job);
                pace.rest();
            }
            let now = Instant::now();
            while let Some(&look @ (at, pid, looks)) = self.looks.first()
                && at <= now
            {
                self.looks.remove(&look);
                self.look_until_found(pid, looks);
                pace.rest();
            }
            for followed in self.followed.values_mut().filter(|it| it.ring.is_poll_near(now)) {
                followed.ring.poll();
                pace.rest();
            }
        }
    }

    fn take(&mut self, job: Job) {
        match job {
            Job::Notice { pid } => self.look_until_found(pid, 0),
            Job::Sample { label, preexisting } => self.sample(label, preexisting),
            Job::Exit(ended) => {
                let gc = self.exit(&ended).map(Box::new);
                self.answer.send(Answer::Exit { ticket: ended.ticket, gc }).ok();
            }
            Job::Report => self.followed.retain(|&pid, followed| {
                let is_gone = process_of(self.uid, pid).is_none();
                if !is_gone {
                    followed.report(&self.answer);
                }
                // Under its new uid, a process is another worker's.
                !(std::mem::replace(&mut followed.was_gone, is_gone) && is_gone)
            }),
        }
    }

    fn look_until_found(&mut self, pid: u32, looks: usize) {
        if !self.look(pid)
            && let Some(&wait_ms) = LOOK_AGAIN_AFTER_MS.get(looks)
        {
            self.looks.insert((Instant::now() + Duration::from_millis(wait_ms), pid, looks + 1));
        }
    }

    /// Follows the process's ring if it has one. Returns false if another look could help.
    fn look(&mut self, pid: u32) -> bool {
        let Some(owner) = process_of(self.uid, pid) else { return true };
        let found = match Found::mapped_by(pid, owner.own_pid) {
            Ok(Some(found)) => found,
            Ok(None) => return false,
            Err(error) => {
                log::debug!("cannot look for a ring in process {pid}: {error}");
                return false;
            }
        };
        if self.followed.get(&pid).is_some_and(|followed| followed.ring.is_in(&found)) {
            return true;
        }
        let is_second_ring = self.followed.remove(&pid).is_some();
        let permits = self.quota.0.clone().map(|rings| rings.try_acquire_owned().ok());
        match (Ring::open(&found, Clock::of_process(pid)), permits) {
            (Err(RingError::Blank), _) => return false,
            (Ok(mut ring), [Some(own), Some(common)]) => {
                if is_second_ring {
                    ring.miss_some();
                }
                let (label, is_report_due, was_gone) = Default::default();
                let followed =
                    Followed { ring, label, is_report_due, was_gone, _permits: [own, common] };
                self.followed.insert(pid, followed);
            }
            (ring, _) => {
                let cause =
                    ring.map_or_else(|error| error.to_string(), |_| "too many rings".into());
                log::debug!("cannot follow the ring of process {pid}: {cause}");
                self.answer.send(Answer::Unfollowed).ok();
            }
        }
        true
    }

    fn sample(&mut self, label: Box<GcInterval>, preexisting: bool) {
        let pid = label.pid;
        let known = self.followed.get(&pid).map(|followed| followed.label.as_ref());
        // A label of another process means that its exit was lost.
        let is_new = known.is_none_or(|known| known.is_some_and(|known| known.id != label.id));
        if is_new {
            self.followed.remove(&pid);
            self.look(pid);
        }
        let Some(followed) = self.followed.get_mut(&pid) else { return };
        followed.label = Some(label);
        if is_new && preexisting {
            // What the ring holds from before the agent belongs to no interval.
            followed.ring.take_interval();
        } else if is_new || followed.is_report_due {
            followed.report(&self.answer);
        }
    }

    fn exit(&mut self, ended: &Ended) -> Option<Gc> {
        let name = locate::file_name(ended.own_pid);
        let (mut ring, label) =
            self.own_followed(ended).or_else(|| Some((self.own_left(ended)?, None)))?;
        if let Some(label) = label {
            self.answer.send(interval(&label, &mut ring)).ok();
        }
        if self.credited.len() == REMEMBERED {
            self.credited.pop_front();
        }
        self.credited.extend(ring.first_event_ns());
        if let Some(path) = self.settings.scratch.as_ref().map(|scratch| scratch.join(name))
            && Found::at(&path).is_ok_and(|found| ring.is_in(&found))
        {
            std::fs::remove_file(path).ok();
        }
        Some(ring.whole_life())
    }

    fn own_followed(&mut self, ended: &Ended) -> Option<(Ring, Option<Box<GcInterval>>)> {
        let Followed { mut ring, label, .. } = self.followed.remove(&ended.pid)?;
        ring.catch_up();
        ring.was_written_within(&ended.life).then_some((ring, label))
    }

    /// The file that a process left behind, if it lived too briefly to be found alive.
    fn own_left(&self, ended: &Ended) -> Option<Ring> {
        let cwd = ended.cwd.as_deref().map(Path::new).filter(|cwd| cwd.is_absolute());
        let named = self.settings.scratch.iter().chain(&self.settings.directories);
        named.map(AsRef::as_ref).chain(cwd).find_map(|directory| {
            let found = Found::at(&directory.join(locate::file_name(ended.own_pid))).ok();
            let found = found.filter(|found| found.metadata.uid() == self.uid)?;
            let mut ring = Ring::open(&found, Clock::default()).ok()?;
            ring.catch_up();
            let is_credited = self.credited.contains(&ring.first_event_ns()?);
            (!is_credited && ring.was_left_by(ended)).then_some(ring)
        })
    }
}

impl Followed {
    fn report(&mut self, answer: &Sender<Answer>) {
        self.is_report_due = self.label.is_none();
        if let Some(label) = &self.label {
            answer.send(interval(label, &mut self.ring)).ok();
        }
    }
}

fn process_of(uid: u32, pid: u32) -> Option<Owner> {
    Proc::default().owner(pid).ok().filter(|owner| owner.uid == uid)
}

fn interval(label: &GcInterval, ring: &mut Ring) -> Answer {
    Answer::Interval(Box::new(GcInterval { gc: ring.take_interval(), ..label.clone() }))
}
