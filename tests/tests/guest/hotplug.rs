//! CPUs that go offline and come online while the agent runs.

use tally_tests::{Agent, Cgroup, Guard, Record, Stream, Usage, assert_close, shell};

use crate::machine::Setting;

const FAULTS: u64 = 20_000;
pub const OPTIONS: &str = "--faults events --fault-period 100";

fn second_cpu_offline() -> Setting {
    Setting::new("/sys/devices/system/cpu/cpu1/online", "0")
}

/// Starts a process that takes `FAULTS` page faults on one CPU.
pub fn start_faulting(cgroup: &Cgroup, cpu: usize) -> Guard {
    cgroup.spawn(&mut shell(&format!("exec taskset {:x} $WORKLOAD faults {FAULTS}", 1 << cpu)))
}

fn fault_on(cgroup: &Cgroup, cpu: usize) -> Usage {
    start_faulting(cgroup, cpu).wait()
}

#[track_caller]
pub fn assert_sampled(stream: &Stream, usage: Usage, cpu: usize) {
    assert_eq!(stream.exit_of(usage.pid).number("minor_faults"), usage.minor_faults);
    let faults = stream.of_pid("fault", usage.pid).into_iter();
    let weights = faults.filter(|fault| fault["cpu"] == cpu).map(|fault| fault.number("weight"));
    assert_close(&format!("faults on CPU {cpu}"), weights.sum(), FAULTS, 5.0);
}

/// A CPU comes online without perf events, and the agent has given up the right to open them, so
/// it must say so. Totals do not depend on them, nor does x86's sampling.
#[track_caller]
fn assert_accounted_after_hotplug(stream: &Stream, usage: Usage) {
    assert_eq!(stream.lost("cpu"), 1);
    assert_eq!(stream.exit_of(usage.pid).number("minor_faults"), usage.minor_faults);
    if cfg!(target_arch = "x86_64") {
        assert_sampled(stream, usage, 1);
    }
}

#[test]
fn a_cpu_that_goes_offline_and_comes_back_is_still_watched() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, OPTIONS);
    let before = fault_on(&cgroup, 1);
    let offline = second_cpu_offline();
    let during = fault_on(&cgroup, 0);
    agent.wait_for_exit(during.pid);
    drop(offline);
    let after = fault_on(&cgroup, 1);

    let stream = agent.stop();
    assert_sampled(&stream, before, 1);
    assert_sampled(&stream, during, 0);
    assert_accounted_after_hotplug(&stream, after);
}

/// Suspending a machine does this to every CPU but the first.
#[test]
fn a_cpu_that_was_offline_only_while_the_agent_slept_is_noticed() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, OPTIONS);
    agent.pause();
    drop(second_cpu_offline());
    agent.resume();
    let usage = fault_on(&cgroup, 1);
    assert_accounted_after_hotplug(&agent.stop(), usage);
}

#[test]
fn a_cpu_that_was_offline_at_the_start_is_watched_once_it_is_online() {
    let cgroup = Cgroup::new();
    let offline = second_cpu_offline();
    let agent = Agent::watch(&cgroup, OPTIONS);
    drop(offline);
    let usage = fault_on(&cgroup, 1);
    assert_accounted_after_hotplug(&agent.stop(), usage);
}
