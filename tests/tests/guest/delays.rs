//! Delay accounting, which is off unless the administrator turns it on.

use std::fs;

use tally_tests::{Agent, Cgroup, MILLISECOND, Record, shell, wait_until, workload};

use crate::machine::{Setting, Swap, cgroup_with_memory};
use crate::swap::THRASH;

/// /proc gives delays in hundredths of a second.
const TICK: u64 = 10 * MILLISECOND;

/// Waits for the disk many times, and gives its pid and /proc's figure for that wait.
fn wait_for_the_disk(cgroup: &Cgroup) -> (u32, u64) {
    let script = "exec dd if=/dev/nvme0n1 of=/dev/null iflag=direct bs=64k count=4000 status=none";
    let mut reader = cgroup.spawn(&mut shell(script));
    wait_until("dd is a zombie", || reader.status_field("State").starts_with('Z'));
    let stat = fs::read_to_string(format!("/proc/{}/stat", reader.pid())).unwrap();
    assert!(reader.wait().status.success());
    (reader.pid(), stat.split(' ').nth(41).unwrap().parse().unwrap())
}

#[test]
fn delays_are_absent_while_accounting_is_off_and_right_once_it_is_on() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let (before, _) = wait_for_the_disk(&cgroup);
    let mut straddler = cgroup.spawn(&mut workload("hold 1"));
    straddler.read_line();
    let accounting = Setting::delay_accounting();
    let (during, ticks) = wait_for_the_disk(&cgroup);
    straddler.wait();
    drop(accounting);
    let (after, _) = wait_for_the_disk(&cgroup);

    let stream = agent.stop();
    assert!(stream.start()["unavailable"].has("delays"), "{}", stream.start());
    for unmeasured in [before, straddler.pid(), after].map(|pid| stream.exit_of(pid)) {
        assert!(!unmeasured.has("delays"), "{unmeasured}");
        assert!(unmeasured.has("runqueue_wait_ns"), "{unmeasured}");
    }
    let delays = &stream.exit_of(during)["delays"];
    assert!(ticks > 0);
    assert_eq!(delays.number("blkio_ns") / TICK, ticks, "{delays}");
    assert_eq!(delays.number("swapin_ns"), 0);
    assert_eq!(delays.number("reclaim_ns"), 0);
}

#[test]
fn a_process_short_of_memory_waits_for_swap_and_for_reclaim() {
    let (_swap, _accounting) = (Swap::on(), Setting::delay_accounting());
    let cgroup = cgroup_with_memory(16);
    let agent = Agent::watch(&cgroup, "");
    let child = cgroup.run_json(&mut workload(THRASH))[0].pid();

    let stream = agent.stop();
    assert!(!stream.start()["unavailable"].has("delays"), "{}", stream.start());
    let exit = stream.exit_of(child);
    for cause in ["swapin_ns", "reclaim_ns"] {
        let waited = exit["delays"].number(cause);
        assert!((MILLISECOND..exit.number("wall_ns")).contains(&waited), "{cause}: {exit}");
    }
}
