//! Where a process ran, and what `--cgroup` and `--pid` keep.

use std::collections::BTreeSet;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tally_tests::{Agent, Cgroup, Guard, Record, Stream, scaled, shell, tally, turn, workload};

fn pids(stream: &Stream) -> BTreeSet<u32> {
    stream.records.iter().filter(|record| record.has("pid")).map(Record::pid).collect()
}

#[test]
fn containers_and_pods_are_named_from_the_cgroup() {
    const POD: &str = "5b1d0c7e-3a42-4f69-8c11-2e9d7a6b4f03";
    let (id, outer) = ("c4".repeat(32), "0e".repeat(32));
    let slice = format!("kubepods-burstable-pod{}.slice", POD.replace('-', "_"));
    let places = [
        (format!("docker-{id}.scope"), true, false),
        (format!("docker/{id}"), true, false),
        (format!("x.slice:cri-containerd:{id}"), true, false),
        (format!("libpod-{id}.scope/container"), true, false),
        (format!("crio-{id}.scope"), true, false),
        (format!("kubepods/burstable/pod{POD}/{id}"), true, true),
        (format!("kubepods.slice/kubepods-burstable.slice/{slice}/crio-{id}.scope"), true, true),
        (format!("crio-conmon-{id}.scope"), false, false),
        (format!("docker/{outer}/docker/{id}"), true, false),
    ];
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "");
    for (path, in_container, in_pod) in places {
        let inner = cgroup.child(&path);
        let exit = agent.wait_for_exit(inner.run(&mut Command::new("true")).pid);
        assert_eq!(exit["cgroup"], inner.name());
        assert_eq!(exit["container_id"].as_str(), in_container.then_some(&*id), "{path}");
        assert_eq!(exit["pod_uid"].as_str(), in_pod.then_some(POD), "{path}");
    }
    agent.stop();
}

#[test]
fn a_cgroup_that_is_long_gone_is_still_named() {
    let _turn = turn();
    let rounds = scaled(1000, 40);
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    agent.pause();
    let churn = workload("cgroup-churn").arg(cgroup.path()).arg(rounds.to_string()).status();
    assert!(churn.unwrap().success());
    agent.resume();
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), rounds, "{}", stream.stop());
    for exit in stream.exits() {
        assert_eq!(exit["cgroup"], format!("{}/{}", cgroup.name(), exit.argv()[1]));
    }
}

#[test]
fn the_cgroup_at_exit_decides_what_is_in_scope() {
    let all = Cgroup::new();
    let (inside, outside) = (all.child("job"), all.child("job-next-door"));
    let hold = |cgroup: &Cgroup| {
        let mut process = cgroup.spawn(&mut workload("hold 1"));
        process.read_line();
        process
    };
    let (older_arrives, older_leaves, older_stranger) =
        (hold(&outside), hold(&inside), hold(&outside));
    let agent = Agent::watch(&inside, "--faults events --fault-period 1");
    let (arrives, leaves, stranger) = (hold(&outside), hold(&inside), hold(&outside));
    let end_in = |cgroup: &Cgroup, mut process: Guard| {
        cgroup.adopt(process.pid());
        process.wait()
    };
    let arrived = [older_arrives, arrives].map(|process| end_in(&inside, process));
    let _left = [older_leaves, leaves].map(|process| end_in(&outside, process));
    let strangers = [older_stranger, stranger].map(|mut process| process.wait().pid);
    let stream = agent.stop();

    assert_eq!(stream.stop()["exits_seen"], 2);
    for usage in arrived {
        let exit = stream.exit_of(usage.pid);
        assert_eq!(exit["cgroup"], inside.name());
        assert_eq!(exit["minor_faults"], usage.minor_faults);
        assert_eq!(exit.argv()[1..], ["hold", "1"]);
    }
    assert!(strangers.iter().all(|pid| !pids(&stream).contains(pid)));
}

#[test]
fn pid_scope_is_a_process_and_its_descendants_old_and_new() {
    let cgroup = Cgroup::new();
    let mut stranger = cgroup.spawn(&mut Command::new("sh"));
    let script = r#"
        sh -c 'echo $$; read line; sh -c "echo \$\$"; true'
        (sh -c 'echo $$; exec sleep 600' &)
        read line"#;
    let mut root = cgroup.spawn(&mut shell(script));
    let read_pid = |root: &mut Guard| root.read_line().parse::<u32>().unwrap();
    let older_child = read_pid(&mut root);
    let mut agent = Agent::start(tally().args(["watch", "--pid", &root.pid().to_string()]));

    root.write_line("");
    let (grandchild, orphan) = (read_pid(&mut root), read_pid(&mut root));
    stranger.write_line("sh -c true; exit");
    stranger.wait();
    kill(Pid::from_raw(orphan as i32), Signal::SIGKILL).unwrap();
    let subshell = agent.wait_for_exit(orphan).number("ppid") as u32;
    let root = root.wait().pid;
    let stream = agent.stop();

    assert_eq!(pids(&stream), BTreeSet::from([root, older_child, grandchild, subshell, orphan]));
    assert_eq!(stream.exits().len(), 5);
}

#[test]
fn a_scope_that_does_not_exist_is_an_error_that_names_it() {
    let (cgroup, plain) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let missing = cgroup.path().join("missing");
    for (option, value) in [
        ("--cgroup", missing.to_str().unwrap()),
        ("--cgroup", plain.path().to_str().unwrap()),
        ("--pid", "4194999"),
    ] {
        let output = tally().args(["watch", "--duration", "1s", option, value]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{value}: {}", output.status);
        assert!(message.contains(value) && output.stdout.is_empty(), "{message}");
    }
}
