//! A reader that stalls for long.

use std::io::Read;

use nix::sys::signal::Signal;
use tally_tests::{
    Cgroup, Guard, MIB, Record, Stream, assert_close, root_or_skip, turn, wait_until, watch,
    workload,
};

#[test]
fn memory_stays_bounded_and_totals_survive_50_000_exits() {
    const EXITS: u64 = 50_000;
    if !root_or_skip() {
        return;
    }
    let (_turn, cgroup) = (turn(), Cgroup::new());
    let mut agent = Guard::piped(&mut watch(&cgroup, ""));
    let mut text = agent.read_line() + "\n";
    cgroup.run(&mut workload(&format!("vforks --count {}", EXITS - 1)));

    let resident = resident_without_rings(agent.pid());
    println!("resident: {:.1} MiB", resident as f64 / MIB as f64);
    assert!(resident < 32 * MIB, "{resident}");

    let mut stdout = agent.take_stdout();
    std::thread::scope(|scope| {
        scope.spawn(|| stdout.read_to_string(&mut text).unwrap());
        // Owned here, so that a failure ends the agent and with it the reader.
        let mut agent = agent;
        wait_until("the queue's memory is returned", || {
            resident_without_rings(agent.pid()) < resident - 8 * MIB
        });
        agent.signal(Signal::SIGTERM);
        assert!(agent.wait().status.success());
    });

    let stream = Stream::parse(text.as_bytes());
    let stop = stream.stop();
    assert_eq!((stop.number("exits_seen"), stop.number("exits_lost")), (EXITS, 0));
    assert!(stop.number("exits_rolled_up") > EXITS / 4, "{stop}");
    assert_close("CPU", stream.sum(None, "cpu_delta_ns"), cgroup.cpu_ns(), 1.0);
}

fn resident_without_rings(pid: u32) -> u64 {
    // An unoptimised build's code alone takes 13 MiB.
    let is_bloat = |mapping: &str| cfg!(debug_assertions) && mapping.ends_with("/tally");
    let leaves_out = |mapping: &str| mapping.contains("anon_inode:") || is_bloat(mapping);
    let (mut is_left_out, mut bytes) = (false, 0);
    for line in std::fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Rss:", kibibytes, _] if !is_left_out => {
                bytes += 1024 * kibibytes.parse::<u64>().unwrap()
            }
            [first, ..] if !first.ends_with(':') => is_left_out = leaves_out(line),
            _ => {}
        }
    }
    bytes
}
