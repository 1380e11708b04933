//! Hands each job to the worker of its process's user, so that a user can stall only their own.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::sys::resource::{Resource, getrlimit};
use tokio::sync::Semaphore;

use super::worker::{Quota, Worker};
use super::{Answer, Job, Settings};
use crate::source::proc::Proc;

const MAX_WORKERS: usize = 256;
const MAX_RINGS: u64 = 4096;
/// Some six seconds of batches. Past that, jobs are dropped, and their exits stop waiting.
const QUEUED_BATCHES: usize = 64;
const RETIRE_AFTER: Duration = Duration::from_secs(60);

/// What happened between two flushes.
#[derive(Default)]
pub struct Batch {
    /// Each with the uid of its process.
    pub jobs: Vec<(u32, Job)>,
    pub noticed: Vec<u32>,
    pub ends_interval: bool,
}

/// The drain path's end of the router's thread.
pub struct Router {
    batches: SyncSender<Batch>,
    answers: Receiver<Answer>,
}

impl Router {
    pub fn start(settings: &Settings) -> io::Result<Self> {
        let (batches, queue) = mpsc::sync_channel(QUEUED_BATCHES);
        let (answer, answers) = mpsc::channel();
        // Half of the descriptors stay for the rest of the agent.
        let max_rings = (getrlimit(Resource::RLIMIT_NOFILE)?.0 / 2).min(MAX_RINGS) as usize;
        let mut crew = Crew {
            settings: settings.clone(),
            answer,
            rings: Arc::new(Semaphore::new(max_rings)),
            rings_per_user: max_rings / 2,
            members: HashMap::default(),
        };
        let route = move || queue.into_iter().for_each(|batch| crew.route(batch));
        thread::Builder::new().name("tally-ocaml".into()).spawn(route)?;
        Ok(Self { batches, answers })
    }

    pub fn send(&self, batch: Batch) {
        if batch.ends_interval || !batch.jobs.is_empty() || !batch.noticed.is_empty() {
            self.batches.try_send(batch).ok();
        }
    }

    pub fn answers(&self) -> impl Iterator<Item = Answer> {
        self.answers.try_iter()
    }

    /// Returns the answers still to come, which end once every worker is done.
    pub fn finish(self, last: Batch) -> Receiver<Answer> {
        self.send(last);
        self.answers
    }
}

struct Crew {
    settings: Settings,
    answer: Sender<Answer>,
    rings: Arc<Semaphore>,
    rings_per_user: usize,
    members: HashMap<u32, Member>,
}

struct Member {
    /// Dropped to retire it. One that is stuck stays, so that its user gets no second thread.
    jobs: Option<SyncSender<Vec<Job>>>,
    thread: JoinHandle<()>,
    rings: Arc<Semaphore>,
    needed_at: Instant,
}

impl Crew {
    fn route(&mut self, batch: Batch) {
        let notice = |pid| Some((Proc::default().owner(pid).ok()?.uid, Job::Notice { pid }));
        let mut by_user = HashMap::<u32, Vec<Job>>::default();
        for (uid, job) in batch.jobs.into_iter().chain(batch.noticed.into_iter().filter_map(notice))
        {
            by_user.entry(uid).or_default().push(job);
        }
        self.members.retain(|_, member| !member.thread.is_finished());
        for (uid, member) in &mut self.members {
            if by_user.contains_key(uid) || member.rings.available_permits() < self.rings_per_user {
                member.needed_at = Instant::now();
                by_user.entry(*uid).or_default();
            } else if member.needed_at.elapsed() > RETIRE_AFTER {
                member.jobs = None;
            }
        }
        for (uid, mut jobs) in by_user {
            jobs.extend(batch.ends_interval.then_some(Job::Report));
            if let Some(Member { jobs: Some(queue), .. }) = self.member(uid) {
                queue.try_send(jobs).ok();
            }
        }
    }

    fn member(&mut self, uid: u32) -> Option<&Member> {
        if !self.members.contains_key(&uid) && self.members.len() < MAX_WORKERS {
            let (jobs, queue) = mpsc::sync_channel(QUEUED_BATCHES);
            let rings = Arc::new(Semaphore::new(self.rings_per_user));
            let quota = Quota([rings.clone(), self.rings.clone()]);
            let worker = Worker::new(uid, self.settings.clone(), quota, self.answer.clone());
            let thread = thread::Builder::new().name("tally-ocaml".into());
            let thread = thread.spawn(move || worker.run(&queue)).ok()?;
            let member = Member { jobs: Some(jobs), thread, rings, needed_at: Instant::now() };
            self.members.insert(uid, member);
        }
        self.members.get(&uid)
    }
}
