//! Reads /proc for live processes, on a thread of its own: smaps and cmdline wait for the target's
//! memory lock, and the rings cannot.
//!
//! A process can hold that lock for ever, in a hung file system. The thread that waits for it is
//! left behind and another takes over, so one such process costs the others nothing.

mod reader;

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tally_common::message::ProcessKey;

use super::proc::Proc;
use crate::model::{Reading, Request};
use reader::Reader;

/// Without an answer for this long, and for this many polls, the thread is waiting on a lock. Time
/// alone would mislead after the agent itself was stopped.
const STUCK_AFTER: (Duration, u32) = (Duration::from_secs(1), 5);
/// With this many threads left behind, nothing is read until one comes free.
const MAX_STUCK: usize = 32;

pub struct Sampler {
    proc: Proc,
    worker: Worker,
    /// What the worker has been asked, in the order in which it answers.
    asked: VecDeque<Request>,
    /// Since when, and for how many polls, it has not answered.
    silence: (Instant, u32),
    stuck: Vec<(ProcessKey, JoinHandle<()>)>,
    /// Requests that get an empty answer.
    refused: Vec<Request>,
}

struct Worker {
    requests: Sender<Vec<Request>>,
    readings: Receiver<Reading>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn spawn(proc: Proc) -> io::Result<Self> {
        let ((requests, inbox), (outbox, readings)) = (mpsc::channel::<Vec<_>>(), mpsc::channel());
        let mut reader = Reader::new(proc);
        let thread = thread::Builder::new().name("tally-sampler".into()).spawn(move || {
            // It ends when its sampler has gone or has given up on it.
            _ = inbox.iter().flatten().try_for_each(|it| outbox.send(reader.read(it)).ok());
        })?;
        Ok(Self { requests, readings, thread })
    }
}

impl Sampler {
    pub fn start(proc: Proc) -> io::Result<Self> {
        Ok(Self {
            worker: Worker::spawn(proc.clone())?,
            proc,
            asked: VecDeque::new(),
            silence: (Instant::now(), 0),
            stuck: Vec::new(),
            refused: Vec::new(),
        })
    }

    pub fn request(&mut self, mut requests: Vec<Request>) {
        self.stuck.retain(|(_, thread)| !thread.is_finished());
        self.refused.extend(requests.extract_if(.., |request| {
            self.stuck.len() == MAX_STUCK || self.stuck.iter().any(|it| it.0 == request.process)
        }));
        if requests.is_empty() {
            return;
        }
        if self.asked.is_empty() {
            self.silence = (Instant::now(), 0);
        }
        self.asked.extend(&requests);
        // A thread that has died looks stuck, and is replaced.
        _ = self.worker.requests.send(requests);
    }

    /// Delivers the readings that are ready. Returns how many are empty because of a held lock.
    pub fn poll(&mut self, mut deliver: impl FnMut(Reading)) -> io::Result<u64> {
        self.silence.1 = self.silence.1.saturating_add(1);
        for reading in self.worker.readings.try_iter() {
            self.asked.pop_front();
            self.silence = (Instant::now(), 0);
            deliver(reading);
        }
        if let Some(&Request { process, .. }) = self.asked.front()
            && self.silence.1 >= STUCK_AFTER.1
            && self.silence.0.elapsed() >= STUCK_AFTER.0
        {
            let left_behind =
                std::mem::replace(&mut self.worker, Worker::spawn(self.proc.clone())?);
            self.stuck.push((process, left_behind.thread));
            let unanswered = std::mem::take(&mut self.asked);
            self.request(unanswered.into());
        }
        Ok(self.refused.drain(..).map(Reading::unanswered).map(deliver).count() as u64)
    }

    pub fn unanswered(&self) -> usize {
        self.asked.len() + self.refused.len()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::Purpose;

    #[test]
    fn a_process_that_blocks_its_reader_costs_one_thread_and_no_other_reading() {
        let root = tempfile::tempdir().unwrap();
        let [blocking, healthy] = ["1", "2"].map(|pid| root.path().join(pid));
        [&blocking, &healthy].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        nix::unistd::mkfifo(&blocking.join("status"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let sizes = ["VmRSS", "VmSize", "VmExe", "VmData", "VmStk", "VmHWM", "VmPTE"];
        fs::write(healthy.join("status"), sizes.map(|key| format!("{key}:\t4 kB\n")).concat())
            .unwrap();

        let mut sampler = Sampler::start(Proc::at(root.path())).unwrap();
        for _ in 0..3 {
            let purpose = Purpose::Sample { with_image: false };
            let request = |pid| Request { process: ProcessKey { start_ns: 0, pid }, purpose };
            sampler.request(vec![request(1), request(2)]);
            let (mut rss, mut lost) = ([None; 2], 0);
            while sampler.unanswered() > 0 {
                let keep = |it: Reading| {
                    rss[it.request.process.pid as usize - 1] =
                        Some(it.sizes.map(|it| it.rss_bytes));
                };
                lost += sampler.poll(keep).unwrap();
                thread::sleep(Duration::from_millis(10));
            }
            assert_eq!((rss, lost, sampler.stuck.len()), ([Some(None), Some(Some(4096))], 1, 1));
        }
    }
}
