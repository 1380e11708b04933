//! Pages that have to be waited for.

use std::fs;

use tally_tests::{Agent, Cgroup, MIB, Record, assert_close, shell, workload, workload_path};

use crate::machine::{Swap, cgroup_with_memory, sh};

/// The child writes to 32 MiB, of which at most half can be in memory.
pub const THRASH: &str = "write-after-fork 8192";

#[test]
fn faults_on_swapped_pages_are_major_and_each_is_an_event() {
    let _swap = Swap::on();
    let cgroup = cgroup_with_memory(16);
    let agent = Agent::watch(&cgroup, "--faults events");
    let wait4 = cgroup.run_json(&mut workload(THRASH)).remove(0);
    let majors = wait4.number("major_faults");
    assert!(majors > 100, "it hardly swapped: {wait4}");

    let stream = agent.stop();
    let exit = stream.exit_of(wait4.pid());
    assert_eq!(exit.number("major_faults"), majors);
    assert_eq!(exit.number("minor_faults"), wait4.number("minor_faults"));
    assert!(exit.number("read_bytes") >= 16 * MIB, "{exit}");
    let mut events = stream.of_pid("fault", wait4.pid());
    events.retain(|fault| fault.has("major"));
    assert_eq!(stream.lost("fault"), 0);
    assert_eq!(events.iter().map(|fault| fault.number("weight")).sum::<u64>(), majors);
    let anonymous = events.iter().filter(|fault| fault["mapping"] == "[anon]").count();
    assert!(anonymous > events.len() * 9 / 10, "{anonymous} of {} are in [anon]", events.len());
}

#[test]
fn a_program_that_is_not_cached_faults_on_its_own_file() {
    let dir = tempfile::tempdir().unwrap();
    let program = dir.path().join("cold");
    let (from, to) = (workload_path(), program.display());
    sh(&format!(
        "cp {} {to} && sync && dd if={to} iflag=nocache count=0 status=none",
        from.display()
    ));
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--faults events");
    let usage = cgroup.run(&mut shell(&format!("exec {to} burn 1")));
    assert!(usage.major_faults > 0);

    let stream = agent.stop();
    assert_eq!(stream.exit_of(usage.pid).number("major_faults"), usage.major_faults);
    let mut events = stream.of_pid("fault", usage.pid);
    events.retain(|fault| fault.has("major") && fault["mapping"] == to.to_string());
    assert!(!events.is_empty(), "{:?}", stream.of_type("fault"));
    let size = fs::metadata(&program).unwrap().len();
    events.iter().for_each(|fault| assert!(fault.number("offset") < size, "{fault}"));
}

#[test]
fn a_sample_shows_what_is_in_swap() {
    let _swap = Swap::on();
    let cgroup = cgroup_with_memory(16);
    let mut holder = cgroup.spawn(&mut workload("hold 48"));
    holder.read_line();
    let sample = Agent::watch(&cgroup, "").wait_for_sample(holder.pid());
    assert!(holder.status_bytes("VmSwap") >= 32 * MIB);
    assert_close("swap", sample["smaps"].number("swap_bytes"), holder.status_bytes("VmSwap"), 2.0);
}
