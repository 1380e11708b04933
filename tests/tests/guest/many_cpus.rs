//! Eight CPUs and a fully preemptible kernel, where races are wide open and a hook can be skipped.

use std::fs;

use tally_tests::{Agent, Cgroup, MIB, Record, allowed_cpus, assert_close, workload};

use crate::hotplug::{OPTIONS, assert_sampled, start_faulting};
use crate::machine::sh;

#[test]
fn this_machine_has_eight_cpus_and_full_preemption() {
    assert_eq!(allowed_cpus().len(), 8);
    sh("mount -t debugfs debugfs /sys/kernel/debug");
    let models = fs::read_to_string("/sys/kernel/debug/sched/preempt").unwrap();
    assert!(models.contains("(full)"), "{models}");
}

#[test]
fn a_storm_on_every_cpu_gives_one_exact_exit_each() {
    const COUNT: u64 = 600;
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--sample-interval 1s");
    // With two storms, every CPU has someone waiting to preempt.
    let storm = || cgroup.run_whole(&format!("mixed --count {COUNT}"));
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(storm)));

    let stream = agent.stop();
    assert_eq!(stream.exits().len() as u64, 2 * (COUNT + 1), "{}", stream.stop());
    assert_close("CPU", stream.sum(Some("exit"), "cpu_ns"), cgroup.cpu_ns(), 1.0);
    assert_close("CPU deltas", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
    let failed = stream.exits().iter().filter(|exit| exit["exit_code"] == 127).count();
    assert_eq!(failed as u64, 2 * COUNT / 6);
    // What a skipped hook would have read may be absent, but then the skip must be reported.
    let incomplete = stream.exits().iter().filter(|exit| !exit.has("argv")).count() as u64;
    assert!(incomplete <= stream.sum(Some("loss"), "count"), "{incomplete} exits lack argv");
}

#[test]
fn every_cpu_reports_its_own_faults() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, OPTIONS);
    let pinned: Vec<_> = (0..8).map(|cpu| start_faulting(&cgroup, cpu)).collect();
    let usages: Vec<_> = pinned.into_iter().map(|mut process| process.wait()).collect();
    let stream = agent.stop();
    (0..).zip(usages).for_each(|(cpu, usage)| assert_sampled(&stream, usage, cpu));
}

/// The kernel's cheap counters hold back up to 31 pages on each CPU.
#[test]
fn peak_rss_is_within_the_error_of_the_kernels_counters() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let mut holder = cgroup.spawn(&mut workload("hold 64"));
    holder.read_line();
    let peak = holder.status_bytes("VmHWM");
    holder.wait();
    let reported = agent.stop().exit_of(holder.pid()).number("peak_rss_bytes");
    assert!(peak >= 64 * MIB && reported.abs_diff(peak) <= 3 * 8 * 31 * 4096, "{reported}, {peak}");
}
