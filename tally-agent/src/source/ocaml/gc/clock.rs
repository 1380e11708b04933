//! Relates a ring's timestamps to the wall clock.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::event::Timestamp;

/// A program's monotonic clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    /// How far it is ahead of ours, in another time namespace.
    ahead_ns: i64,
}

impl Clock {
    pub fn of_process(pid: u32) -> Self {
        let ahead_ns = namespace_offset(&pid.to_string()).zip(namespace_offset("self"));
        Self { ahead_ns: ahead_ns.map_or(0, |(its, ours)| its.saturating_sub(ours)) }
    }

    pub fn now_ns(self) -> u64 {
        monotonic_ns().saturating_add(self.ahead_ns).max(0) as u64
    }

    /// When this clock read `time_ns`, if that was since this boot.
    pub fn wall_time(self, time_ns: u64) -> Timestamp {
        let read_offset = |_| {
            let (before, wall, after) = (monotonic_ns(), Timestamp::now(), monotonic_ns());
            (after - before, wall.unix_ns - before)
        };
        // A reading that was interrupted is off by as long as it took.
        let (_, offset_ns) = (0..3).map(read_offset).min().unwrap_or_default();
        let offset_ns = offset_ns.saturating_sub(self.ahead_ns);
        Timestamp { unix_ns: offset_ns.saturating_add_unsigned(time_ns) }
    }
}

fn monotonic_ns() -> i64 {
    let now = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock");
    Duration::from(now).as_nanos() as i64
}

fn namespace_offset(process: &str) -> Option<i64> {
    let offsets = std::fs::read_to_string(format!("/proc/{process}/timens_offsets")).ok()?;
    let mut fields = offsets.strip_prefix("monotonic")?.split_whitespace().map(str::parse::<i64>);
    fields.next()?.ok()?.checked_mul(1_000_000_000)?.checked_add(fields.next()?.ok()?)
}
