//! The boot clock, on which the probes give their times.

use std::sync::LazyLock;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::event::Timestamp;

pub fn boot_ns() -> u64 {
    let now = clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has a boot clock");
    (Duration::from(now).as_nanos() as u64).wrapping_add_signed(-*NAMESPACE_OFFSET_NS)
}

/// A time namespace shifts this process's boot clock, but not the probes'.
static NAMESPACE_OFFSET_NS: LazyLock<i64> = LazyLock::new(|| {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let words = offsets.split_whitespace().skip_while(|&word| word != "boottime").skip(1);
    let seconds_and_ns = words.map_while(|word| word.parse::<i64>().ok()).zip([1_000_000_000, 1]);
    seconds_and_ns.map(|(count, unit_ns)| count * unit_ns).sum()
});

/// The wall-clock time at which the boot clock read 0. It moves only when the wall clock is stepped.
pub struct BootTime(Timestamp);

impl BootTime {
    /// Smaller differences are noise from reading two clocks one after the other.
    const STEP_NS: u64 = 1_000_000;

    pub fn read() -> Self {
        let attempt = |_| {
            let (before, wall, after) = (boot_ns(), Timestamp::now(), boot_ns());
            (after - before, wall.unix_ns - before.midpoint(after) as i64)
        };
        // The quickest attempt is the one that was not preempted.
        let [first, second, third] = [(); 3].map(attempt);
        Self(Timestamp { unix_ns: first.min(second).min(third).1 })
    }

    /// Follows any step of the wall clock.
    pub fn current(&mut self) -> Timestamp {
        let now = Self::read();
        if now.0.unix_ns.abs_diff(self.0.unix_ns) > Self::STEP_NS {
            *self = now;
        }
        self.0
    }
}
