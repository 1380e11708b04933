//! The harness's own promises, which the other tests lean on.

use nix::sys::signal::Signal;
use std::os::unix::process::ExitStatusExt;
use tally_tests::{Cgroup, Record, scaled, workload};

#[test]
fn a_dropped_cgroup_is_emptied_and_removed() {
    let cgroup = Cgroup::new();
    let inner = cgroup.child("a/b");
    let mut sleepers = inner.spawn(&mut workload("sleepers 3"));
    sleepers.read_line();
    let path = cgroup.path().to_owned();
    drop(cgroup);
    assert!(!path.exists());
    assert_eq!(sleepers.wait().status.signal(), Some(Signal::SIGKILL as i32));
}

#[test]
fn a_storm_reports_how_many_processes_it_started() {
    let count = scaled(600, 12);
    let report = Cgroup::new().run_json(&mut workload(&format!("mixed --count {count}")));
    assert_eq!(report[0].number("processes"), count);
}
