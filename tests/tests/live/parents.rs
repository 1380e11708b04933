//! Parents, pid namespaces, and processes that are older than the agent.

use std::process::Command;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use tally_tests::{
    Agent, Cgroup, MILLISECOND, Record, allowed_cpus, assert_close, scaled, shell, tally_path,
    turn, workload, workload_path,
};

#[test]
fn the_parent_is_the_process_that_forked_it() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "");
    let children = cgroup.run_json(&mut workload("odd-children"));
    assert_eq!(children.len(), 3);
    agent.wait_for_exit(children[2].pid());
    let stream = agent.stop();

    for child in &children {
        let (exit, parent) =
            (stream.exit_of(child.pid()), stream.exit_of(child.number("ppid") as u32));
        assert_eq!(exit["ppid"], child["ppid"], "{child}");
        assert_eq!(exit["parent_id"], parent["id"], "{child}");
        assert_eq!(exit["parent_comm"], "workload", "{child}");
        assert_eq!(exit["forked"], true, "{child}");
        assert_eq!((exit.argv(), exit.text("exe")), (parent.argv(), parent.text("exe")));
    }
}

#[test]
fn a_child_that_nobody_reaps_gets_its_exact_record_at_once() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "");
    for parent in ["never-reaps", "ignores-sigchld"] {
        let own = cgroup.child(parent);
        let mut command = workload(&format!("start --parent {parent} --cgroup"));
        command.arg(own.path()).arg("--").arg(workload_path()).args(["burn", "50"]);
        let mut parent = cgroup.spawn(&mut command);
        let exit = agent.wait_for_exit(parent.read_json().pid());
        assert!(parent.is_running());
        assert_close("cpu_ns", exit.number("cpu_ns"), own.cpu_ns(), 0.1);
    }
    agent.stop();
}

#[test]
fn a_process_in_a_pid_namespace_has_both_pids() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let mut command = workload("start --pid-namespace -- sh -c");
    let init = cgroup.run_json(command.arg("(exit 2); exit 1")).remove(0);
    let stream = agent.stop();

    assert_eq!(stream.exit_of(init.pid())["ns_pid"], 1);
    let second = stream.exits().into_iter().find(|exit| exit["exit_code"] == 2).unwrap();
    assert_eq!((second.number("ns_pid"), &second["ppid"]), (2, &init["pid"]));
}

#[test]
fn an_agent_in_a_pid_namespace_refuses_to_start() {
    let cgroup = Cgroup::new();
    for own_proc in [&[][..], &["--mount-proc"]] {
        let mut command = Command::new("unshare");
        command.args(["-p", "-f"]).args(own_proc).arg(tally_path());
        command.args(["watch", "--duration", "1s", "--cgroup"]).arg(cgroup.path());
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.to_lowercase().contains("pid namespace"), "{message}");
        assert!(output.stdout.is_empty());
    }
}

#[test]
fn an_agent_in_a_time_namespace_gives_true_times() {
    let cgroup = Cgroup::new();
    let mut command = workload("boot-clock-ahead 100000 --");
    let agent =
        Agent::start(command.arg(tally_path()).args(["watch", "--cgroup"]).arg(cgroup.path()));
    let before = SystemTime::now();
    let pid = cgroup.run(&mut Command::new("true")).pid;
    let after = SystemTime::now();
    let stream = agent.stop();

    let (exit, slack) = (stream.exit_of(pid), Duration::from_millis(5));
    assert!((before - slack..after + slack).contains(&exit.time("start_time")), "{exit}");
    assert_eq!(exit["cpu_delta_ns"], exit["cpu_ns"]);
}

#[test]
fn processes_older_than_the_agent_have_their_whole_life() {
    let cgroup = Cgroup::new();
    let start = |arguments| {
        let before = SystemTime::now();
        let mut process = cgroup.spawn(&mut workload(arguments));
        let born = before..SystemTime::now();
        process.read_line();
        (process, born, arguments)
    };
    let older = [start("hold 8"), start("leader-exits-first 50")];
    let mut burnt = cgroup.spawn(&mut shell(r#""$WORKLOAD" burn 200; echo; read line"#));
    burnt.read_line();
    let agent = Agent::watch(&cgroup, "");
    let older = older.map(|(mut process, born, arguments)| (process.wait(), born, arguments));
    let burnt = burnt.wait();
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), 3);
    for (usage, born, arguments) in older {
        let exit = stream.exit_of(usage.pid);
        assert_eq!(exit["preexisting"], true);
        assert_eq!(exit.argv()[1..].join(" "), arguments);
        assert_eq!(exit["exe"], workload_path().to_str().unwrap());
        assert_eq!(exit["ppid"], std::process::id());
        let slack = Duration::from_millis(5);
        assert!(
            (born.start - slack..born.end + slack).contains(&exit.time("start_time")),
            "{exit}"
        );
        assert_eq!(exit["minor_faults"], usage.minor_faults);
        assert_close("cpu_ns", exit.number("cpu_ns"), usage.cpu_ns(), 2.0);
        assert!(exit.number("cpu_delta_ns") < exit.number("cpu_ns"), "{exit}");
        for gone in ["threads", "cow_faults", "read_chars", "runqueue_wait_ns", "delays"] {
            assert!(!exit.has(gone), "{gone} in {exit}");
        }
    }
    let own_ns = stream.exit_of(burnt.pid).number("cpu_ns");
    assert!(own_ns <= burnt.cpu_ns() - 199 * MILLISECOND, "a child's time is in its parent's");
}

#[test]
fn an_agent_that_starts_amid_a_fork_loop_misses_nothing_after_start() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let _threads = cgroup.spawn(&mut workload("mixed --seconds 300"));
    let cpu = allowed_cpus()[0];
    let mut forker = cgroup.spawn(&mut workload(&format!("spawn --seconds 300 --cpus {cpu}")));
    let mut agent = Agent::watch(&cgroup, "");
    let pid = forker.pid();
    let is_turn = |exit: &serde_json::Value| exit["ppid"] == pid && exit["exit_code"] == 0;
    agent.wait_for_many("exits", scaled(300, 20), is_turn);
    forker.signal(Signal::SIGKILL);
    forker.wait();
    let stream = agent.stop();

    assert_eq!(stream.stop()["exits_lost"], 0);
    assert_eq!(stream.exit_of(pid)["preexisting"], true);
    let turns = stream.exits().into_iter().filter(|exit| is_turn(exit) && !exit.has("preexisting"));
    let mut indexes: Vec<u64> = turns.map(|exit| exit.argv()[1].parse().unwrap()).collect();
    indexes.sort();
    assert!(indexes.windows(2).all(|pair| pair[1] == pair[0] + 1), "{indexes:?}");
}
