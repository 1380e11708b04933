//! Ends that need the machine's help: core dumps and the out-of-memory killer.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};
use tally_tests::{Agent, MIB, Record, shell, workload};

use crate::machine::{Setting, cgroup_with_memory, counter};

fn outcome(exit: &Value) -> Value {
    let fields = ["exit_code", "signal", "signal_name", "core_dumped", "oom_killed"];
    fields.into_iter().filter_map(|field| Some((field, exit.get(field)?.clone()))).collect()
}

#[test]
fn an_exit_a_kill_a_core_dump_and_an_oom_kill_are_told_apart() {
    let _cores = Setting::new("/proc/sys/kernel/core_pattern", "/tmp/core");
    let cgroup = cgroup_with_memory(32);
    let agent = Agent::watch(&cgroup, "");
    let exited = cgroup.run(&mut shell("exit 77"));
    let killed = cgroup.run(&mut shell("kill -KILL $$"));
    let crashed = cgroup.run(&mut shell("ulimit -c unlimited; kill -SEGV $$"));
    let starved = cgroup.run(&mut workload("hold 128"));
    assert!(crashed.status.core_dumped());
    assert_eq!(counter(cgroup.path().join("memory.events"), "oom_kill"), 1);

    let stream = agent.stop();
    let of = |pid| outcome(stream.exit_of(pid));
    assert_eq!(of(exited.pid), json!({ "exit_code": 77 }));
    assert_eq!(of(killed.pid), json!({ "signal": 9, "signal_name": "SIGKILL" }));
    assert_eq!(
        of(crashed.pid),
        json!({ "signal": 11, "signal_name": "SIGSEGV", "core_dumped": true })
    );
    assert_eq!(
        of(starved.pid),
        json!({ "signal": 9, "signal_name": "SIGKILL", "oom_killed": true })
    );
    let victim = stream.exit_of(starved.pid);
    assert_eq!(victim.argv()[1..], ["hold", "128"]);
    assert!((28 * MIB..40 * MIB).contains(&victim.number("peak_rss_bytes")), "{victim}");
}

/// Kubernetes and systemd's `OOMPolicy=kill` end the whole cgroup.
#[test]
fn every_victim_of_a_group_kill_is_oom_killed() {
    let cgroup = cgroup_with_memory(32);
    std::fs::write(cgroup.path().join("memory.oom.group"), "1").unwrap();
    let agent = Agent::watch(&cgroup, "");
    let mut bystander = cgroup.spawn(&mut workload("hold 1"));
    bystander.read_line();
    cgroup.run(&mut workload("hold 128"));
    cgroup.wait_until_empty();
    assert_eq!(bystander.wait().status.signal(), Some(9));

    let stream = agent.stop();
    assert_eq!(stream.exits().len(), 2);
    stream.exits().iter().for_each(|exit| assert!(exit.has("oom_killed"), "{exit}"));
}
