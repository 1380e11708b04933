//! The main promise: one record for every process, with the kernel's own figures.

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::time::{Duration, SystemTime};

use tally_tests::{
    Agent, Cgroup, MILLISECOND, NOBODY, Record, assert_close, public_directory, scaled, shell,
    turn, workload,
};

#[test]
fn every_short_process_gets_one_record_that_agrees_with_wait4() {
    let _turn = turn();
    let count = scaled(20_000, 200);
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let mut children = cgroup.run_json(&mut workload(&format!("spawn --count {count} --rusage")));
    children.pop();
    let stream = agent.stop();

    assert_eq!(children.len(), count);
    assert_eq!(stream.exits().len(), count + 1, "{}", stream.stop());
    let exits: HashMap<_, _> = stream.exits().into_iter().map(|exit| (exit.argv(), exit)).collect();
    let (mut close, mut recorded_ns, mut waited_ns) = (0, 0, 0);
    for child in &children {
        let exit = exits[&vec!["true", &child["index"].to_string()]];
        assert_eq!(exit.pid(), child.pid());
        assert_eq!(exit["minor_faults"], child["minor_faults"], "{exit}");
        assert_eq!(exit["major_faults"], child["major_faults"], "{exit}");
        let (recorded, waited) = (exit.number("cpu_ns"), child.number("cpu_ns"));
        close += usize::from(recorded.abs_diff(waited) * 100 <= waited);
        recorded_ns += recorded;
        waited_ns += waited;
    }
    println!("{close} of {count} within 1%");
    assert!(close * 100 >= count * 99, "only {close} of {count} are within 1% of wait4");
    assert_close("summed cpu_ns", recorded_ns, waited_ns, 0.5);
}

#[test]
fn a_storm_of_forks_threads_and_execs_adds_up_to_cpu_stat() {
    let _turn = turn();
    let count = scaled(3000, 60);
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    cgroup.run_whole(&format!("mixed --count {count}"));
    let stream = agent.stop();

    let exits = stream.exits();
    let with = |field: &str, value: u64| exits.iter().filter(|exit| exit[field] == value).count();
    assert_eq!(exits.len(), count + 1, "{}", stream.stop());
    assert_eq!(with("exit_code", 127), count / 6);
    assert_eq!(with("threads", 4), count / 6);
    assert_eq!(exits.iter().filter(|exit| exit.has("forked")).count(), count / 2);
    assert_close("summed cpu_ns", stream.sum(Some("exit"), "cpu_ns"), cgroup.cpu_ns(), 1.0);
    assert_close("summed cpu_delta_ns", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn a_record_says_who_ran_what_where_and_when() {
    let (cgroup, directory) = (Cgroup::new(), public_directory());
    let agent = Agent::watch(&cgroup, "--host-name elsewhere");
    let script = "sleep 0.2; exit 3";
    let before = SystemTime::now();
    let usage = cgroup.run(shell(script).current_dir(&directory).uid(NOBODY).gid(4321));
    let after = SystemTime::now();
    let stream = agent.stop();

    let kernel_says = |name| std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap();
    assert_eq!(stream.start()["schema"], 1);
    assert_eq!(stream.start()["kernel"], kernel_says("osrelease").trim());
    assert_eq!(stream.start()["boot_id"], kernel_says("random/boot_id").trim());

    let exit = stream.exit_of(usage.pid);
    assert_eq!(exit["host"], "elsewhere");
    assert_eq!((exit.text("comm"), exit.argv()), ("sh", vec!["sh", "-c", script]));
    assert_eq!(exit["cwd"], directory.path().canonicalize().unwrap().to_str().unwrap());
    assert_eq!(exit["cgroup"], cgroup.name());
    assert_eq!((exit.number("uid"), exit.number("gid")), (NOBODY.into(), 4321));
    let user = nix::unistd::User::from_uid(NOBODY.into()).unwrap();
    assert_eq!(exit["user"].as_str(), user.as_ref().map(|user| user.name.as_str()));
    assert_eq!(exit["ppid"], std::process::id());
    assert_eq!(exit["threads"], 1);
    for absent in ["forked", "preexisting", "ns_pid", "exe_deleted", "argv_truncated", "unit"] {
        assert!(!exit.has(absent), "{absent} in {exit}");
    }

    // The probes' clock is mapped to the wall clock, which may be slewing.
    let slack = Duration::from_millis(5);
    let (start, end) = (exit.time("start_time"), exit.time("time"));
    assert!(before - slack <= start && end <= after + 20 * slack, "{exit}");
    assert!(exit.number("wall_ns") >= 200 * MILLISECOND, "{exit}");
    let between = end.duration_since(start).unwrap().as_nanos() as u64;
    assert_close("wall_ns", exit.number("wall_ns"), between, 1.0);
}

#[test]
fn switches_and_the_cpu_split_agree_with_wait4() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let burner = cgroup.run(&mut workload("burn 200"));
    let rounds = scaled(5000, 500);
    let pair = cgroup.run(&mut workload(&format!("ping-pong {rounds}")));
    let stream = agent.stop();

    let exit = stream.exit_of(burner.pid);
    assert_close("cpu_ns", exit.number("cpu_ns"), burner.cpu_ns(), 1.0);
    assert_close("user_ns", exit.number("user_ns"), burner.user_ns, 3.0);
    assert!(
        exit.number("cpu_ns") + exit.number("runqueue_wait_ns")
            <= exit.number("wall_ns") * 101 / 100,
        "{exit}"
    );

    let both = || stream.exits().into_iter().filter(|exit| exit.pid() != burner.pid);
    for (field, waited) in [
        ("voluntary_switches", pair.voluntary_switches),
        ("involuntary_switches", pair.involuntary_switches),
    ] {
        let recorded: u64 = both().map(|exit| exit.number(field)).sum();
        // wait4 can return before a process's last few switches.
        assert!((waited..=waited + 6).contains(&recorded), "{field}: {recorded} for {waited}");
    }
    assert!(both().all(|exit| exit.number("read_chars") >= rounds));
}
