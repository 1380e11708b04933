//! A process is one record, however its threads come and go and however it ends.

use nix::sys::signal::Signal;
use std::os::unix::process::ExitStatusExt;
use tally_tests::{
    Agent, Cgroup, MILLISECOND, Record, assert_close, scaled, shell, skip, turn, workload,
};

#[test]
fn a_process_outlives_its_main_thread() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let pid = cgroup.run_whole("leader-exits-first 100").last().unwrap().pid();
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), 1);
    let exit = stream.exit_of(pid);
    assert_eq!((exit.number("exit_code"), exit.number("threads")), (7, 2));
    assert_eq!(exit["comm"], "workload");
    assert_eq!(exit["cgroup"], cgroup.name());
    assert!(exit.number("wall_ns") >= 100 * MILLISECOND && exit.has("peak_rss_bytes"), "{exit}");
    assert_close("cpu_ns", exit.number("cpu_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn threads_that_end_together_make_one_record_with_the_counters_of_all() {
    let _turn = turn();
    let count = scaled(2000, 20);
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let children = cgroup.run_whole(&format!("barrier-exits {count}"));
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), count + 1, "{}", stream.stop());
    // One runs at a time, so they are in order; pids are no key, since 34,000 threads wrap them.
    let mut exits = stream.exits();
    exits.sort_by_key(|exit| exit.text("start_time"));
    for (exit, child) in exits[1..].iter().zip(&children) {
        assert_eq!(exit.pid(), child.pid());
        assert_eq!((exit.number("threads"), exit.number("exit_code")), (17, 0), "{exit}");
        assert_eq!(exit["minor_faults"], child["minor_faults"], "{exit}");
    }
    assert_close("summed cpu_ns", stream.sum(Some("exit"), "cpu_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn io_uring_threads_belong_to_their_process() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let reports = cgroup.run_whole("io-uring");
    let stream = agent.stop();

    assert_eq!(reports[0]["threads"], 3);
    assert_eq!(stream.exits().len(), 1);
    let exit = stream.exit_of(reports[1].pid());
    assert_eq!((exit.text("comm"), exit.number("threads")), ("workload", 3));
    assert_close("cpu_ns", exit.number("cpu_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn an_exec_by_a_second_thread_continues_the_same_process() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let mut process = cgroup.spawn(&mut workload("thread-execs 100"));
    process.read_line();
    let before = agent.wait_for_sample(process.pid());
    let usage = process.wait();
    let stream = agent.stop();

    assert_eq!(stream.exits().len(), 1);
    let exit = stream.exit_of(usage.pid);
    assert_eq!(exit["id"], before["id"]);
    assert_eq!((exit.text("comm"), exit.argv()), ("sh", vec!["sh", "-c", "exit 5"]));
    assert_eq!((exit.number("exit_code"), exit.number("threads")), (5, 2));
    assert!(exit.number("cpu_ns") >= 100 * MILLISECOND, "{exit}");
    assert_eq!(exit["minor_faults"], usage.minor_faults);
    assert_eq!(exit["cpu_ns"], stream.sum(None, "cpu_delta_ns"));
}

#[test]
fn a_pid_reused_while_the_agent_is_stopped_is_two_processes() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    agent.pause();
    let first = cgroup.run(&mut workload("burn 50"));
    let mut again = workload(&format!("start --pid {} -- sh -c", first.pid));
    let second = cgroup.run_json(again.arg("exit 3")).remove(0);
    agent.resume();
    let stream = agent.stop();

    let [old, new] = stream.of_pid("exit", first.pid)[..] else { panic!("{:?}", stream.exits()) };
    assert_ne!(old["id"], new["id"]);
    assert_eq!((&old.argv()[1..], old.number("exit_code")), (&["burn", "50"][..], 0));
    assert_eq!((new.argv(), new.number("exit_code")), (vec!["sh", "-c", "exit 3"], 3));
    assert_eq!(old["minor_faults"], first.minor_faults);
    assert_eq!(new["minor_faults"], second["minor_faults"]);
    assert_eq!(new["cpu_delta_ns"], new["cpu_ns"]);
}

#[test]
fn the_outcome_is_a_code_or_a_signal() {
    let (cgroup, directory) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let agent = Agent::watch(&cgroup, "");
    let run = |script| cgroup.run(shell(script).current_dir(&directory));
    let exited = run("exit 77");
    let real_time = run("kill -36 $$");
    let crashed = run("ulimit -c unlimited; kill -SEGV $$");
    let mut killed = cgroup.spawn(&mut workload("hold 1"));
    killed.read_line();
    killed.signal(Signal::SIGKILL);
    let killed = killed.wait();
    let stream = agent.stop();

    assert_eq!(stream.exit_of(exited.pid)["exit_code"], 77);
    for (usage, number, name) in
        [(killed, 9, "SIGKILL"), (crashed, 11, "SIGSEGV"), (real_time, 36, "SIGRTMIN+2")]
    {
        let exit = stream.exit_of(usage.pid);
        assert_eq!((exit.number("signal"), exit.text("signal_name")), (number, name));
        assert_eq!(exit.has("core_dumped"), usage.status.core_dumped(), "{exit}");
    }
    assert!(stream.exits().iter().all(|exit| !exit.has("oom_killed")));
    if !crashed.status.core_dumped() {
        skip("this machine dumps no cores");
    }
}
