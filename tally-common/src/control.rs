//! Settings that the agent gives the probes, and the tallies that they keep for it.

use bytemuck::{Pod, Zeroable};

/// Fixed when the probes load, so the verifier removes the code that is switched off.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// Keep to this cgroup and those below it; 0 for all.
    pub cgroup_id: u64,
    /// Keep to this process and its descendants; 0 for all.
    pub root_pid: u32,
    /// Whether `root_pid` itself is left out.
    pub descendants_only: u32,
    pub capture_argv: u32,
    /// One fault in this many is sampled on each CPU.
    pub fault_period: u32,
    pub page_shift: u32,
    pub lifecycle_ring_bytes: u32,
    pub fault_ring_bytes: u32,
    /// Whether a perf event's context has arm64's registers, rather than x86-64's.
    pub arm64: u32,
}

/// What the probes can lose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    ForkInRing,
    ExecInRing,
    ExitInRing,
    /// A thread or process that the maps had no room for.
    TaskInMap,
    /// The end of a process that was never in the maps.
    ExitInMap,
}

impl Lost {
    pub const COUNT: usize = Self::ExitInMap as usize + 1;
}

/// A running total of one kind of loss.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LossTotal {
    pub count: u64,
    pub cpu_ns: u64,
    pub cpu_delta_ns: u64,
}

/// The state that all probes share.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Shared {
    /// When the last hook was attached, by the boot clock. While it is 0 the probes track nothing,
    /// since a task that one hook saw and another missed would stay in the maps for ever.
    pub armed_at_ns: u64,
    pub losses: [LossTotal; Lost::COUNT],
}
