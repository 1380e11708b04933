//! Where the tests run.

use std::io::Write;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

pub const KIB: u64 = 1024;
pub const MIB: u64 = 1024 * KIB;
/// In nanoseconds, the unit of the records.
pub const MILLISECOND: u64 = 1_000_000;

/// This is a throwaway, emulated guest, whose host-wide state a test may change.
pub fn in_guest() -> bool {
    std::env::var_os("TALLY_GUEST").is_some_and(|value| value == "1")
}

/// Picks the size of a load: emulation is some fifty times slower.
pub fn scaled<T>(host: T, guest: T) -> T {
    if in_guest() { guest } else { host }
}

/// Says that the calling test cannot run here, which in CI is a failure. The caller then returns.
pub fn skip(reason: &str) {
    assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "cannot run in CI: {reason}");
    let test = std::thread::current();
    // Unlike `eprintln!`, this is not captured when the test passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", test.name().unwrap_or("test"));
}

/// Whether a host test may start an agent. If not, it has been skipped and should return.
pub fn root_or_skip() -> bool {
    let root = nix::unistd::geteuid().is_root();
    if !root {
        skip("the agent needs root");
    }
    root
}

/// The CPUs that the calling thread may run on.
pub fn allowed_cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).expect("read the CPU affinity");
    (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect()
}

/// Keeps the calling thread, and what it starts, on one CPU.
pub fn pin_to(cpu: usize) {
    let mut only = CpuSet::new();
    only.set(cpu).and_then(|()| sched_setaffinity(Pid::from_raw(0), &only)).expect("pin to a CPU");
}
