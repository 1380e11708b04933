//! Readers that leave or stall.

use std::io::Read;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tally_tests::{
    Cgroup, Guard, Record, Stream, assert_close, assert_promptly, scaled, watch, workload,
};

#[test]
fn a_reader_that_has_seen_enough_ends_even_an_idle_agent_quietly() {
    let (cgroup, complaints) = (Cgroup::new(), tempfile::NamedTempFile::new().unwrap());
    let mut agent = Guard::piped(watch(&cgroup, "").stderr(complaints.reopen().unwrap()));
    agent.read_line();
    drop(agent.take_stdout());
    assert!(agent.wait().status.success());
    assert_eq!(std::fs::read_to_string(complaints).unwrap(), "");
}

#[test]
fn a_stalled_reader_cannot_hold_up_a_stop_and_still_gets_the_totals() {
    let count = scaled(400, 40);
    assert_promptly(|| {
        let cgroup = Cgroup::new();
        let mut agent = Guard::piped(&mut watch(&cgroup, ""));
        let mut text = agent.read_line() + "\n";
        cgroup.run_whole(&format!("spawn --count {count} -- true {}", "x".repeat(3000)));
        let signalled = Instant::now();
        agent.signal(Signal::SIGTERM);
        assert!(agent.wait().status.success());
        let took = signalled.elapsed();

        agent.take_stdout().read_to_string(&mut text).unwrap();
        let stream = Stream::parse(text.as_bytes());
        assert_eq!((stream.stop().number("exits_seen"), stream.lost("exit")), (count + 1, 0));
        assert_close("CPU", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
        (took < Duration::from_secs(scaled(2, 10))).then_some(()).ok_or(format!("{took:?}"))
    });
}

#[test]
fn the_end_of_a_duration_waits_for_a_slow_reader() {
    let (cgroup, count) = (Cgroup::new(), scaled(400, 40));
    let mut sleepers = cgroup.spawn(&mut workload(&format!("sleepers {count}")));
    sleepers.read_line();
    let mut agent = Guard::piped(&mut watch(&cgroup, "--duration 1ms"));
    let mut text = agent.read_line() + "\n";
    std::thread::sleep(Duration::from_millis(1500));
    agent.take_stdout().read_to_string(&mut text).unwrap();
    assert!(agent.wait().status.success());
    let stream = Stream::parse(text.as_bytes());
    assert!(stream.of_type("sample").len() > count && stream.of_type("rollup").is_empty());
}
