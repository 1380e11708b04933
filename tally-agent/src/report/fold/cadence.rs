//! When the CPU time in a record was used.

use crate::event::Timestamp;
use crate::source::stream::{Label, Number, Row};

/// A sum's first record was itself used over some time, and a `loss` tells no time at all.
const SUM_LEAD_NS: i64 = 100_000_000;

/// How often the agent samples.
#[derive(Clone, Copy, Default)]
pub struct Cadence {
    /// The longest that a `start` record gave.
    interval_ns: Option<u64>,
}

impl Cadence {
    pub fn add(&mut self, row: &Row) {
        self.interval_ns = self.interval_ns.max(row.number(Number::SampleIntervalNs));
    }

    pub fn interval_ns(self) -> Option<u64> {
        self.interval_ns
    }

    /// Whether a process that was busy after `previous` would have had another record by `now`.
    pub fn was_idle(self, previous: i64, now: i64) -> bool {
        // A round of samples comes at the agent's first tick after the interval.
        let is_overdue = |interval: u64| {
            now > previous
                .saturating_add_unsigned(interval.saturating_add(interval / 4 + 150_000_000))
        };
        self.interval_ns.is_some_and(is_overdue)
    }

    /// When a process began to use the CPU time of its record at `now`. Idle ones get no samples,
    /// so that can be long after its previous record.
    pub fn busy_since(self, previous: i64, now: i64) -> i64 {
        let interval_ns = self.interval_ns.filter(|_| self.was_idle(previous, now));
        interval_ns.map_or(previous, |interval_ns| now.saturating_sub_unsigned(interval_ns))
    }
}

/// The same for a `rollup` or a `loss`.
pub fn sum_since(row: &Row) -> Option<Timestamp> {
    let since = row.label(Label::Since).and_then(|since| since.parse().ok()).or(row.time)?;
    Some(Timestamp { unix_ns: since.unix_ns.saturating_sub(SUM_LEAD_NS) })
}
