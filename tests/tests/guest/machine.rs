//! Changes to the whole machine, each undone when dropped.

use std::fs;
use std::path::Path;

use tally_tests::{Agent, Cgroup, Guard, MIB, in_guest, shell, tally};

/// A blank partition of 256 MiB.
pub const SPARE_DISK: &str = "/dev/nvme0n1p2";

pub fn require_guest() {
    assert!(in_guest(), "this test would disturb a real machine: run it with `cargo xtask vm`");
}

/// Starts `tally watch` with no scope, and these space-separated options.
pub fn watch_everything(options: &str) -> Agent {
    require_guest();
    Agent::start(tally().arg("watch").args(options.split_whitespace()))
}

#[track_caller]
pub fn sh(script: &str) {
    require_guest();
    assert!(Guard::spawn(&mut shell(script)).wait().status.success(), "failed: {script}");
}

/// A value written to /proc/sys or /sys.
pub struct Setting {
    path: &'static str,
    before: String,
}

impl Setting {
    pub fn new(path: &'static str, value: &str) -> Self {
        require_guest();
        let before = fs::read_to_string(path).expect(path);
        fs::write(path, value).expect(path);
        Self { path, before }
    }

    /// It applies to the tasks that are forked afterwards.
    pub fn delay_accounting() -> Self {
        Self::new("/proc/sys/kernel/task_delayacct", "1")
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        fs::write(self.path, &self.before).expect(self.path);
    }
}

pub struct Swap(());

impl Swap {
    pub fn on() -> Self {
        sh(&format!("mkswap {SPARE_DISK} >/dev/null && swapon {SPARE_DISK}"));
        Self(())
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        sh(&format!("swapoff {SPARE_DISK}"));
    }
}

pub fn cgroup_with_memory(mebibytes: u64) -> Cgroup {
    require_guest();
    let cgroup = Cgroup::new();
    fs::write(cgroup.path().join("memory.max"), (mebibytes * MIB).to_string()).unwrap();
    cgroup
}

/// A number in a file of `key value` lines, such as `memory.events`.
#[track_caller]
pub fn counter(file: impl AsRef<Path>, key: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
    value.expect(key).parse().unwrap()
}
