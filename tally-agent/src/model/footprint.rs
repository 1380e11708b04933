//! Decides when to look at a process's memory, so that its exit has smaps from near its peak.
//!
//! A look is a cheap read of its size. It leads to an smaps read only if the process is large and
//! has grown. Looks come soon after any sampled fault or any look that found growth. A young process
//! also gets them by age, since `MAP_POPULATE`, `read` and huge pages raise few faults.

use super::{Purpose, Reading};
use crate::event::Smaps;

/// The age of the first look, and the least time between two.
pub const LOOK_AFTER_NS: u64 = 250_000_000;
/// From this age on, samples take over from looks by age.
const YOUNG_NS: u64 = 16_000_000_000;
/// Each planned look spreads the others out by this much, up to ages that double.
const SPACING_NS: u64 = 10_000_000;
const LARGE_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Footprint {
    /// The reading with the highest PSS, and its time.
    highest: Option<(Smaps, u64)>,
    skipped: bool,
    /// When the next look is due, if one is planned.
    pub due_ns: Option<u64>,
    last_look_ns: u64,
}

impl Footprint {
    /// Plans a look as soon after `time_ns` as is allowed. Returns its time if that is a change.
    pub fn plan(&mut self, start_ns: u64, time_ns: u64) -> Option<u64> {
        let due_ns = time_ns.max(start_ns.max(self.last_look_ns) + LOOK_AFTER_NS);
        self.due_ns.is_none_or(|planned| due_ns < planned).then(|| *self.due_ns.insert(due_ns))
    }

    /// Takes the planned look. Returns what to read, and the time of the next look by age.
    pub fn look(&mut self, start_ns: u64, now_ns: u64, others: usize) -> (Purpose, Option<u64>) {
        (self.due_ns, self.last_look_ns) = (None, now_ns);
        let known_bytes = self.highest.as_ref().map_or(0, |(smaps, _)| smaps.rss_bytes);
        let smaps_from_bytes = LARGE_BYTES.max(known_bytes + known_bytes / 32);
        let age_ns = now_ns.saturating_sub(start_ns);
        let wait_ns = age_ns.min(others as u64 * SPACING_NS);
        let next = (age_ns < YOUNG_NS).then(|| self.plan(start_ns, now_ns + wait_ns)).flatten();
        (Purpose::Look { smaps_from_bytes }, next)
    }

    pub fn note(&mut self, reading: &Reading) {
        self.skipped |= reading.smaps_skipped;
        if let Some(smaps) = &reading.smaps
            && self.highest.as_ref().is_none_or(|(known, _)| smaps.pss_bytes >= known.pss_bytes)
        {
            self.highest = Some((smaps.clone(), reading.at_ns));
        }
    }

    /// The exit's `smaps` and `smaps_skipped`.
    pub fn at_exit(self, exit_ns: u64) -> (Option<Smaps>, bool) {
        let with_age =
            |(smaps, at_ns)| Smaps { age_ns: Some(exit_ns.saturating_sub(at_ns)), ..smaps };
        (self.highest.map(with_age), self.skipped)
    }
}
