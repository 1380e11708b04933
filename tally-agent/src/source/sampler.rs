//! Reads /proc for live processes, on a thread of its own: smaps and cmdline wait for the target's
//! memory lock, and the rings cannot.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

use super::clock;
use super::proc::Proc;
use crate::model::{FoundImage, Purpose, Reading, Request};

/// smaps may take one part in this many of a CPU…
const BUDGET_SHARE: u32 = 50;
/// …and may save up this much.
const BUDGET_BURST: Duration = Duration::from_millis(250);
/// Without an answer for this long, the thread is waiting on a process that holds its lock.
const STUCK_AFTER: Duration = Duration::from_secs(2);

pub struct Sampler {
    requests: Sender<Vec<Request>>,
    readings: Receiver<Reading>,
    unanswered: usize,
    last_progress: Instant,
}

impl Sampler {
    pub fn start(proc: Proc) -> io::Result<Self> {
        let ((requests, inbox), (outbox, readings)) = (mpsc::channel::<Vec<_>>(), mpsc::channel());
        let mut reader = Reader { proc, budget: BUDGET_BURST, refilled: Instant::now() };
        thread::Builder::new().name("tally-sampler".into()).spawn(move || {
            inbox.iter().flatten().try_for_each(|request| outbox.send(reader.read(request)).ok())
        })?;
        Ok(Self { requests, readings, unanswered: 0, last_progress: Instant::now() })
    }

    pub fn request(&mut self, requests: Vec<Request>) {
        if requests.is_empty() {
            return;
        }
        if self.unanswered == 0 {
            self.last_progress = Instant::now();
        }
        self.unanswered += requests.len();
        // If the thread has died, the requests go unanswered and that is reported.
        _ = self.requests.send(requests);
    }

    /// The next reading that is ready.
    pub fn take(&mut self) -> Option<Reading> {
        let reading = self.readings.try_recv().ok()?;
        self.unanswered -= 1;
        self.last_progress = Instant::now();
        Some(reading)
    }

    pub fn is_stuck(&self) -> bool {
        self.unanswered > 0 && self.last_progress.elapsed() > STUCK_AFTER
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered
    }
}

struct Reader {
    proc: Proc,
    budget: Duration,
    refilled: Instant,
}

impl Reader {
    fn read(&mut self, request: Request) -> Reading {
        let pid = request.process.pid as u32;
        let mut reading = Reading::unanswered(request);
        let wants_smaps = match request.purpose {
            Purpose::Look { smaps_from_bytes } => {
                self.proc.rss_bytes(pid).is_ok_and(|rss_bytes| rss_bytes >= smaps_from_bytes)
            }
            Purpose::Sample { with_image } => {
                reading.image = with_image.then(|| self.image(pid));
                true
            }
        };
        if wants_smaps && let Ok(sizes) = self.proc.sizes(pid) {
            reading.sizes = Some(sizes);
            reading.smaps_skipped = sizes.smaps_would_stall() || !self.has_budget();
            if !reading.smaps_skipped {
                let before = thread_cpu();
                reading.smaps = self.proc.smaps(pid).ok();
                self.budget = self.budget.saturating_sub(thread_cpu() - before);
            }
        }
        reading.at_ns = clock::boot_ns();
        reading
    }

    fn image(&self, pid: u32) -> FoundImage {
        FoundImage {
            exe: self.proc.exe(pid).ok().map(|(path, _deleted)| path),
            cwd: self.proc.cwd(pid).ok(),
            cmdline: self.proc.cmdline(pid).ok(),
        }
    }

    fn has_budget(&mut self) -> bool {
        let earned = self.refilled.elapsed() / BUDGET_SHARE;
        // Crumbs are left to add up, or an empty budget would always allow one more read.
        if earned >= Duration::from_millis(1) {
            (self.budget, self.refilled) = (BUDGET_BURST.min(self.budget + earned), Instant::now());
        }
        !self.budget.is_zero()
    }
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}
