//! What to trace, and how much room to give it.

use std::path::PathBuf;

const KIB: u32 = 1 << 10;
const MIB: u32 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Keep to this cgroup v2 directory and those below it.
    pub cgroup: Option<PathBuf>,
    pub tree: Tree,
    pub faults: Faults,
    /// One fault in this many is sampled.
    pub fault_period: u32,
    pub capture_argv: bool,
    /// The size of the ring for forks, execs and exits. By default it follows the CPU count.
    pub ring_bytes: Option<u32>,
    /// How many threads can be tracked at once. By default it follows the CPU count.
    pub max_tasks: Option<u32>,
}

/// Which processes to keep to, by ancestry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tree {
    Any,
    /// This process and its descendants.
    Pid(u32),
    /// The agent's own descendants.
    Children,
}

/// What to do about page faults, beyond the totals that the kernel keeps.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Faults {
    /// Hook nothing
    Off,
    /// Fill cow_faults and fault_sites
    Summary,
    /// Also write a record for each sampled and each major fault
    Events,
}

impl Settings {
    /// A prime, so that a loop is not sampled at the same point each time round.
    pub const DEFAULT_FAULT_PERIOD: u32 = 1021;

    pub(super) fn ring_bytes(&self, cpus: u32) -> u32 {
        let asked = self.ring_bytes.unwrap_or(cpus.clamp(2, 32) * 2 * MIB);
        asked.max(procfs::page_size() as u32).next_power_of_two()
    }

    pub(super) fn max_tasks(&self, cpus: u32) -> u32 {
        self.max_tasks.unwrap_or(cpus.clamp(2, 16) * 16_384)
    }

    pub(super) fn fault_ring_bytes(&self) -> u32 {
        (64 * MIB / self.fault_period).clamp(256 * KIB, 16 * MIB).next_power_of_two()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cgroup: None,
            tree: Tree::Any,
            faults: Faults::Summary,
            fault_period: Self::DEFAULT_FAULT_PERIOD,
            capture_argv: true,
            ring_bytes: None,
            max_tasks: None,
        }
    }
}
