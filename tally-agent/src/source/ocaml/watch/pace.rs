//! Limits the CPU time that one user's files can cost the agent.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

/// A quarter of a core, after a burst of about a second.
const TIME_PER_WORK: u32 = 4;
const MAX_DEBT: Duration = Duration::from_secs(3);

pub struct Pace {
    cpu: Duration,
    /// When the work so far will be within the share.
    paid_until: Instant,
}

impl Pace {
    pub fn start() -> Self {
        Self { cpu: thread_cpu(), paid_until: Instant::now() }
    }

    /// Sleeps if the calling thread is too far ahead of its share.
    pub fn rest(&mut self) {
        let (cpu, now) = (thread_cpu(), Instant::now());
        let worked = cpu - std::mem::replace(&mut self.cpu, cpu);
        self.paid_until = (self.paid_until + worked * TIME_PER_WORK).max(now);
        std::thread::sleep(self.paid_until.saturating_duration_since(now + MAX_DEBT));
    }
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}
