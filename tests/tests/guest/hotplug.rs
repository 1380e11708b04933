//! CPUs that go offline and come online while the agent runs.

use tally_tests::{Agent, Cgroup, Record, Stream, Usage, assert_close, shell};

use crate::machine::Setting;

const FAULTS: u64 = 20_000;
const OPTIONS: &str = "--faults events --fault-period 100";

fn second_cpu_offline() -> Setting {
    Setting::new("/sys/devices/system/cpu/cpu1/online", "0")
}

fn fault_on(cgroup: &Cgroup, cpu: u64) -> Usage {
    let script = format!("exec taskset {} $WORKLOAD faults {FAULTS}", 1 << cpu);
    let usage = cgroup.run(&mut shell(&script));
    assert!(usage.status.success());
    usage
}

/// A CPU loses its perf events when it goes offline, and the agent may no longer have the right to
/// open them. It must then say so. Where a tracepoint does the sampling, nothing may be lost.
#[track_caller]
fn assert_accounted(stream: &Stream, usage: Usage, cpu: u64) {
    assert_eq!(stream.exit_of(usage.pid).number("minor_faults"), usage.minor_faults);
    let says_so = stream.of_type("loss").iter().any(|loss| loss.text("what").contains("fault"));
    if cpu == 0 || cfg!(target_arch = "x86_64") || !says_so {
        let faults = stream.of_pid("fault", usage.pid).into_iter();
        let weights =
            faults.filter(|fault| fault["cpu"] == cpu).map(|fault| fault.number("weight"));
        assert_close("sampled faults", weights.sum(), FAULTS, 5.0);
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
    assert_accounted(&stream, before, 1);
    assert_accounted(&stream, during, 0);
    assert_accounted(&stream, after, 1);
}

#[test]
fn a_cpu_that_was_offline_at_the_start_is_watched_once_it_is_online() {
    let cgroup = Cgroup::new();
    let offline = second_cpu_offline();
    let agent = Agent::watch(&cgroup, OPTIONS);
    drop(offline);
    let usage = fault_on(&cgroup, 1);
    assert_accounted(&agent.stop(), usage, 1);
}
