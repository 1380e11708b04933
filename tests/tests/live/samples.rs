//! Live processes: `sample` records, and smaps read in time for the exit.

use nix::sys::signal::Signal;
use serde_json::Value;
use tally_tests::{
    Agent, Cgroup, Guard, MIB, MILLISECOND, Record, assert_close, assert_promptly, scaled, turn,
    workload, workload_path,
};

#[test]
fn a_stopped_process_is_sampled_with_the_sums_of_its_smaps_file() {
    let cgroup = Cgroup::new();
    let mut process = cgroup.spawn(&mut workload("share"));
    process.read_line();
    process.pause();
    let sample = Agent::watch(&cgroup, "").wait_for_sample(process.pid());

    let smaps = std::fs::read_to_string(format!("/proc/{}/smaps", process.pid())).unwrap();
    let sum = |key: &str| -> u64 {
        let values = smaps.lines().filter_map(|line| line.strip_prefix(key)?.strip_suffix(" kB"));
        values.map(|kib| kib.trim().parse::<u64>().unwrap() * 1024).sum()
    };
    let uss = sum("Private_Clean:") + sum("Private_Dirty:");
    assert!(2 * MIB <= uss && uss + 2 * MIB <= sum("Pss:") && sum("Pss:") + 2 * MIB <= sum("Rss:"));
    let expected = serde_json::json!({
        "pss_bytes": sum("Pss:"),
        "uss_bytes": uss,
        "rss_bytes": sum("Rss:"),
        "swap_bytes": sum("Swap:"),
        "vss_bytes": sum("Size:"),
    });
    assert_eq!(sample["smaps"], expected);
    for (field, key) in [
        ("rss_bytes", "VmRSS"),
        ("vsize_bytes", "VmSize"),
        ("data_bytes", "VmData"),
        ("stack_bytes", "VmStk"),
    ] {
        assert_eq!(sample[field], process.status_bytes(key), "{field}");
    }
    assert!(sample.has("text_bytes"), "{sample}");
}

#[test]
fn only_new_and_busy_processes_are_sampled_again() {
    let cgroup = Cgroup::new();
    let idle = || {
        let mut process = cgroup.spawn(&mut workload("hold 1"));
        process.read_line();
        process.pause();
        process
    };
    let older = idle();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let newer = idle();
    let mut busy = cgroup.spawn(&mut workload("burn 600000"));
    agent.wait_for_many("samples", 5, |record| record.is("sample") && record["pid"] == busy.pid());
    busy.signal(Signal::SIGKILL);
    let busy = busy.wait().pid;
    let stream = agent.stop();

    let [only] = stream.of_pid("sample", older.pid())[..] else { panic!("not one sample") };
    assert_eq!((&only["preexisting"], only.number("cpu_delta_ns")), (&true.into(), 0));
    let sampled = stream.of_pid("sample", newer.pid());
    assert!(!sampled.is_empty() && sampled.iter().all(|sample| sample.number("cpu_delta_ns") > 0));

    let exit = stream.exit_of(busy);
    let mut so_far = 0;
    for record in stream.of_pid("sample", busy).into_iter().chain([exit]) {
        so_far += record.number("cpu_delta_ns");
        assert_eq!((record.number("cpu_ns"), &record["id"]), (so_far, &exit["id"]), "{record}");
    }
}

#[test]
fn no_counter_goes_back_between_samples_while_threads_come_and_go() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let mut churn = cgroup.spawn(&mut workload("thread-churn 100000000"));
    agent.wait_for_many("samples", 12, |record| record.is("sample"));
    churn.signal(Signal::SIGKILL);
    let pid = churn.wait().pid;
    let stream = agent.stop();

    for pair in stream.of_pid("sample", pid).windows(2) {
        for field in
            ["cpu_ns", "user_ns", "system_ns", "minor_faults", "voluntary_switches", "threads"]
        {
            assert!(pair[0].number(field) <= pair[1].number(field), "{field}: {pair:?}");
        }
    }
    assert_eq!(stream.exit_of(pid)["cpu_ns"], stream.sum(None, "cpu_delta_ns"));
}

#[test]
fn a_process_that_outlives_the_agent_is_sampled_before_stop() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let mut command = workload("start --parent never-reaps --cgroup");
    command.arg(cgroup.path()).arg("--").arg(workload_path()).args(["thread-execs", "100"]);
    let mut starter = Guard::piped(&mut command);
    starter.read_line();
    starter.read_line();
    let stream = agent.stop();

    assert!(stream.exits().is_empty());
    let last = *stream.of_type("sample").last().expect("a sample");
    assert_eq!(last.argv()[1..], ["thread-execs", "100"]);
    assert_close("summed cpu_delta_ns", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn memory_held_for_half_a_second_is_in_the_exit() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "");
    for how in ["stores", "read", "populate"] {
        assert_promptly(|| {
            let usage = cgroup.run(&mut workload(&format!("fill {how} 32 500")));
            let exit = agent.wait_for_exit(usage.pid);
            let holds_it = |field| exit["smaps"][field].as_u64().is_some_and(|n| n >= 32 * MIB);
            if !(holds_it("pss_bytes") && holds_it("uss_bytes")) {
                return Err(format!("{how}: {exit}"));
            }
            assert!(exit["smaps"].number("pss_bytes") < 48 * MIB, "{exit}");
            assert!(exit["smaps"].number("age_ns") < exit.number("wall_ns"), "{exit}");
            Ok(())
        });
    }
    agent.stop();
}

#[test]
fn sampling_does_not_stall_a_huge_process_or_the_exits() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let mut huge = cgroup.spawn(&mut workload(&format!("mmap-pauses {}", scaled(4096, 1024))));
    huge.read_line();
    let window_ms = "700";
    huge.write_line(window_ms);
    let alone_ns = huge.read_json().number("worst_ns");

    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let pid = huge.pid();
    assert_promptly(|| {
        huge.write_line(window_ms);
        agent.wait_for_exit(cgroup.run(&mut workload("burn 0")).pid);
        let watched_ns = huge.read_json().number("worst_ns");
        println!("worst pause: {alone_ns} ns alone, {watched_ns} ns watched");
        let held = watched_ns < alone_ns + 10 * MILLISECOND;
        held.then_some(()).ok_or(format!("a pause of {watched_ns} ns, from {alone_ns}"))
    });
    let stream = agent.stop();

    let samples = stream.of_pid("sample", pid);
    let says_why = |sample: &&Value| sample.has("smaps") != sample.has("smaps_skipped");
    assert!(samples.len() > 1 && samples.iter().all(says_why), "{samples:?}");
    assert!(samples[0].number("rss_bytes") >= 1000 * MIB);
}
