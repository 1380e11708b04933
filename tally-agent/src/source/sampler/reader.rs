//! Answers one request from /proc, within a budget for smaps.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

use crate::model::{FoundImage, Purpose, Reading, Request};
use crate::source::clock;
use crate::source::proc::Proc;

/// smaps may take one part in this many of a CPU…
const BUDGET_SHARE: u32 = 50;
/// …and may save up this much.
const BUDGET_BURST: Duration = Duration::from_millis(250);

pub struct Reader {
    proc: Proc,
    budget: Duration,
    refilled: Instant,
}

impl Reader {
    pub fn new(proc: Proc) -> Self {
        Self { proc, budget: BUDGET_BURST, refilled: Instant::now() }
    }

    pub fn read(&mut self, request: Request) -> Reading {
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
