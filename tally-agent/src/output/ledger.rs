//! The account of what a stretch of lines says, from which `stop` is made.

use std::ops::AddAssign;

use crate::event::{Body, Stop};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ledger {
    pub written: u64,
    pub rolled_up: u64,
    pub lost: u64,
    /// Whole-life CPU time of those exits.
    pub cpu_ns: u64,
    /// CPU time that these lines alone account for.
    pub cpu_delta_ns: u64,
    /// Lines that stand for no exit.
    pub others: u64,
}

impl Ledger {
    pub fn of(body: &Body) -> Self {
        let (written, rolled_up, lost, cpu_ns, cpu_delta_ns) = match body {
            Body::Exit(exit) => (1, 0, 0, exit.counters.cpu_ns, exit.counters.cpu_delta_ns),
            Body::Rollup(sum) => (0, sum.count, 0, sum.counters.cpu_ns, sum.counters.cpu_delta_ns),
            Body::Loss(loss) if loss.what == "exit" => {
                (0, 0, loss.count, loss.cpu_ns, loss.cpu_delta_ns)
            }
            Body::Loss(loss) => (0, 0, 0, None, loss.cpu_delta_ns),
            Body::Sample(sample) => (0, 0, 0, None, sample.counters.cpu_delta_ns),
            _ => Default::default(),
        };
        Self {
            written,
            rolled_up,
            lost,
            cpu_ns: cpu_ns.unwrap_or(0),
            cpu_delta_ns: cpu_delta_ns.unwrap_or(0),
            others: u64::from(written + rolled_up + lost == 0),
        }
    }

    pub fn exits(&self) -> u64 {
        self.written + self.rolled_up + self.lost
    }

    /// Takes out exits whose lines were never written.
    pub fn forget(&mut self, unwritten: &Self) {
        self.written -= unwritten.written;
        self.rolled_up -= unwritten.rolled_up;
        self.lost -= unwritten.lost;
    }

    pub fn stop(&self) -> Stop {
        Stop {
            exits_seen: self.exits(),
            exits_written: self.written,
            exits_rolled_up: self.rolled_up,
            exits_lost: self.lost,
        }
    }
}

impl AddAssign for Ledger {
    fn add_assign(&mut self, other: Self) {
        self.written += other.written;
        self.rolled_up += other.rolled_up;
        self.lost += other.lost;
        self.others += other.others;
        // A large host uses 584 CPU-years in time; only the sums of short stretches are read.
        self.cpu_ns = self.cpu_ns.wrapping_add(other.cpu_ns);
        self.cpu_delta_ns = self.cpu_delta_ns.wrapping_add(other.cpu_delta_ns);
    }
}
