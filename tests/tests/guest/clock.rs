//! The wall clock can jump; durations and identities must not.

use std::time::{Duration, Instant, SystemTime};

use nix::sys::time::TimeSpec;
use nix::time::ClockId;
use tally_tests::{Agent, Cgroup, Record, workload};

use crate::machine::require_guest;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn set_clock(time: SystemTime) {
    require_guest();
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap();
    ClockId::CLOCK_REALTIME.set_time(TimeSpec::from(since_epoch)).unwrap();
}

#[test]
fn time_follows_a_step_of_the_clock_but_wall_ns_and_id_do_not() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 1s");
    for step in [|now| now + DAY, |now| now - DAY] {
        let before_fork = Instant::now();
        let mut process = cgroup.spawn(&mut workload("hold 1"));
        let after_fork = Instant::now();
        let sample = agent.wait_for_sample(process.pid());

        set_clock(step(SystemTime::now()));
        let (earliest, shortest) = (SystemTime::now(), after_fork.elapsed());
        process.wait();
        let exit = agent.wait_for_exit(process.pid());
        let (latest, longest) = (SystemTime::now(), before_fork.elapsed());

        let time = humantime::parse_rfc3339(exit.text("time")).unwrap();
        assert!((earliest..=latest).contains(&time), "not in {earliest:?}..{latest:?}: {exit}");
        let wall = Duration::from_nanos(exit.number("wall_ns"));
        assert!((shortest..=longest).contains(&wall), "not in {shortest:?}..{longest:?}: {exit}");
        assert_eq!(exit.text("id"), sample.text("id"));
    }
    agent.stop();
}
