//! The agent under more load than it has room for, and at its end.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tally_tests::{
    Agent, Cgroup, MIB, Record, assert_close, assert_promptly, scaled, shell, turn, workload,
};

/// Runs one more process, until its record shows that the agent has caught up and has room.
fn catch_up(agent: &mut Agent, cgroup: &Cgroup, ended: usize) -> serde_json::Value {
    let mut told = 0;
    agent.wait_for("every exit so far, or its loss", |record| {
        told += u64::from(record.is("exit"));
        if record.is("loss") && record["what"] == "exit" {
            told += record.number("count");
        }
        told >= ended as u64
    });
    agent.wait_for_exit(cgroup.run_whole("burn 0")[0].pid())
}

fn within(limit: Duration, took: Duration) -> Result<(), String> {
    println!("took {took:?}");
    (took <= limit).then_some(()).ok_or(format!("took {took:?}"))
}

#[test]
fn a_lone_exit_after_a_burst_is_not_held_back() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "");
    let burst = cgroup.run(&mut workload(&format!("spawn --count {}", scaled(1000, 30))));
    agent.wait_for_exit(burst.pid);
    assert_promptly(|| {
        std::thread::sleep(Duration::from_millis(600));
        let lone = cgroup.run(&mut Command::new("true"));
        let ended = Instant::now();
        agent.wait_for_exit(lone.pid);
        within(Duration::from_millis(250), ended.elapsed())
    });
    agent.stop();
}

#[test]
fn a_signal_amid_a_storm_drains_and_stops_the_agent() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let _storm = cgroup.spawn(&mut workload("mixed --seconds 300"));
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        assert_promptly(|| {
            let mut agent = Agent::watch(&cgroup, "");
            agent.wait_for("an exit", |record| record.is("exit"));
            let last = cgroup.run_whole("burn 0")[0].pid();
            let signalled = Instant::now();
            agent.process.signal(signal);
            agent.process.wait();
            let took = signalled.elapsed();
            agent.finish().exit_of(last);
            within(Duration::from_secs(2), took)
        });
    }
}

#[test]
fn a_duration_ends_the_run() {
    let cgroup = Cgroup::new();
    let stream = Agent::watch(&cgroup, "--duration 300ms").finish();
    let ran = stream.stop().time("time").duration_since(stream.start().time("time")).unwrap();
    assert!(ran >= Duration::from_millis(290), "{ran:?}");
}

#[test]
fn exits_and_cpu_add_up_through_many_ring_overflows() {
    let _turn = turn();
    let (rounds, count) = scaled((10, 600), (3, 120));
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--ring-size 32KiB");
    let mut memory = Vec::new();
    for round in 1..=rounds {
        agent.pause();
        cgroup.run_whole(&format!("mixed --count {count}"));
        agent.resume();
        let ended = round * (count + 2) - 1;
        assert_eq!(catch_up(&mut agent, &cgroup, ended).argv()[1..], ["burn", "0"]);
        memory.push(agent.process.status_bytes("RssAnon"));
    }
    let stream = agent.stop();

    assert_eq!(stream.stop()["exits_seen"], rounds * (count + 2));
    let losses = stream.of_type("loss").into_iter().filter(|loss| loss["what"] == "exit");
    assert!(losses.count() >= rounds, "each overflow is told as soon as it is known");
    assert_close("summed cpu_delta_ns", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
    assert!(stream.of_type("sample").iter().all(|sample| sample.has("rss_bytes")), "a ghost");
    assert!(memory[rounds - 1] <= memory[1] + MIB, "memory grows: {memory:?}");
}

#[test]
fn after_a_lost_exec_argv_is_absent_rather_than_the_parents() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--ring-size 32KiB");
    let padding = "x".repeat(2000);
    let script = r#"echo; read line; "$WORKLOAD" rename child "$0"; true"#;
    let mut parent = cgroup.spawn(shell(script).arg(&padding));
    parent.read_line();
    agent.pause();
    cgroup.run_json(workload("spawn --count 40 -- true").arg(&padding));
    parent.write_line("");
    parent.read_line();
    agent.resume();
    agent.wait_for("a lost exec", |record| record.is("loss") && record["what"] == "exec");
    let parent = parent.wait().pid;
    let stream = agent.stop();

    let child = stream.exits().into_iter().find(|exit| exit["comm"] == "child").expect("its exit");
    assert_eq!(child["ppid"], parent);
    assert!(!child.has("argv") && !child.has("forked"), "{child}");
    assert_ne!(child["exe"], stream.exit_of(parent)["exe"]);
}

#[test]
fn processes_beyond_max_tasks_are_counted_and_the_room_comes_back() {
    let _turn = turn();
    // The table also holds processes outside the cgroup, since any of them may move in.
    let tasks = std::fs::read_to_string("/proc/loadavg").unwrap();
    let tasks: usize = tasks.split(['/', ' ']).nth(4).unwrap().parse().unwrap();
    let room = tasks + scaled(300, 30);
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, &format!("--max-tasks {room}"));
    let (rounds, count) = (2, room + 20);
    for round in 1..=rounds {
        cgroup.run_whole(&format!("sleepers {count}"));
        let ended = round * (count + 2) - 1;
        assert_eq!(catch_up(&mut agent, &cgroup, ended).argv()[1..], ["burn", "0"]);
    }
    let stream = agent.stop();

    assert_eq!(stream.stop()["exits_seen"], rounds * (count + 2));
    assert!(!stream.of_type("loss").is_empty(), "the table never filled");
}
