//! Filters choose lines; they never change totals.

use std::os::unix::process::CommandExt;
use std::process::Command;

use tally_tests::{Agent, Cgroup, NOBODY, Record, Stream, in_guest, shell, workload};

#[test]
fn each_filter_keeps_its_processes_and_rolls_up_the_rest() {
    let cgroup = Cgroup::new();
    // An emulated `true` is neither quick nor cheap, so thresholds on time are for the host.
    let cases = [
        ("--failed", &[1][..]),
        ("--uid nobody,4242", &[2]),
        ("--min-rss 40MiB", &[3]),
        ("--match ^true$ --match burn.300$", &[0, 2, 4]),
        ("--ignore /workload$ --ignore exit.3", &[0, 2]),
        ("--match ^true$ --uid 0", &[0]),
        ("--min-cpu 290ms --ignore hold", &[4]),
        ("--min-wall 1h", &[]),
    ];
    let cases = if in_guest() { &cases[..2] } else { &cases[..] };
    let everything = Agent::watch(&cgroup, "");
    let agents: Vec<_> = cases.iter().map(|(options, _)| Agent::watch(&cgroup, options)).collect();
    let pids = [
        &mut Command::new("true"),
        &mut shell("exit 3"),
        Command::new("true").uid(NOBODY),
        &mut workload("hold 48"),
        &mut workload("burn 300"),
    ]
    .map(|command| cgroup.run(command).pid);

    let totals = |stream: &Stream| ["cpu_delta_ns", "minor_faults"].map(|f| stream.sum(None, f));
    let everything = everything.stop();
    for (agent, (options, kept)) in agents.into_iter().zip(cases) {
        let stream = agent.stop();
        let written: Vec<_> = stream.exits().iter().map(|exit| exit.pid()).collect();
        assert_eq!(written, kept.iter().map(|&index| pids[index]).collect::<Vec<_>>(), "{options}");
        assert_eq!(stream.stop()["exits_seen"], pids.len(), "{options}");
        assert_eq!(totals(&stream), totals(&everything), "{options}");
        assert_eq!(stream.sum(Some("rollup"), "failed"), u64::from(!kept.contains(&1)));
    }
}

#[test]
fn samples_are_filtered_too_and_rollups_come_on_time() {
    let cgroup = Cgroup::new();
    let mut held = cgroup.spawn(&mut workload("hold 8"));
    held.read_line();
    let mut agent = Agent::watch(&cgroup, "--failed --rollup-interval 100ms");
    let rollup = agent.wait_for("a rollup", |record| record.is("rollup"));
    assert_eq!((rollup.text("comm"), rollup.text("reason")), ("workload", "filter"));
    assert_eq!((rollup.text("cgroup"), rollup.number("count")), (&*cgroup.name(), 0));
    assert!(agent.stop().of_type("sample").is_empty());
}
