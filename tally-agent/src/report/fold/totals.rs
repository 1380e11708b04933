//! What some processes cost together.

use crate::source::stream::{Kind, Number, Row};

/// Sums over rows. A figure that no row had stays absent.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Exits, rolled up ones included.
    pub count: u64,
    pub failed: u64,
    pub oom_kills: u64,
    /// The sum of `cpu_delta_ns`: only CPU time that was used during the recording.
    pub cpu_ns: Option<u64>,
    /// The greatest.
    pub peak_rss_bytes: Option<u64>,
    sums: [u64; Number::SUMMED.len()],
    /// One bit for each sum that some row added to.
    present: u64,
}

impl Totals {
    pub fn of(row: &Row) -> Self {
        let mut totals = Self::default();
        totals.add(row);
        totals
    }

    pub fn add(&mut self, row: &Row) {
        self.add_figures(
            row.exits(),
            row.number(Number::CpuDeltaNs),
            row.number(Number::PeakRssBytes),
        );
        // A sample's counters cover the life so far, which the exit covers again.
        if matches!(row.kind, Kind::Exit | Kind::Rollup) {
            let (numbers, present) = row.numbers();
            self.add_sums(numbers, present);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let exits = [other.count, other.failed, other.oom_kills];
        self.add_figures(exits, other.cpu_ns, other.peak_rss_bytes);
        self.add_sums(&other.sums, other.present);
    }

    /// The sum of one of [`Number::SUMMED`] over the exits.
    pub fn sum(&self, field: Number) -> Option<u64> {
        (self.present >> field as u32 & 1 == 1).then(|| self.sums[field as usize])
    }

    /// Bytes read from and written to storage.
    pub fn io_bytes(&self) -> Option<u64> {
        plus(self.sum(Number::ReadBytes), self.sum(Number::WriteBytes))
    }

    /// Minor and major faults together.
    pub fn faults(&self) -> Option<u64> {
        plus(self.sum(Number::MinorFaults), self.sum(Number::MajorFaults))
    }

    fn add_figures(&mut self, exits: [u64; 3], cpu_ns: Option<u64>, peak_rss_bytes: Option<u64>) {
        self.count = self.count.saturating_add(exits[0]);
        self.failed = self.failed.saturating_add(exits[1]);
        self.oom_kills = self.oom_kills.saturating_add(exits[2]);
        self.cpu_ns = plus(self.cpu_ns, cpu_ns);
        self.peak_rss_bytes = self.peak_rss_bytes.max(peak_rss_bytes);
    }

    fn add_sums(&mut self, values: &[u64], present: u64) {
        for (sum, value) in self.sums.iter_mut().zip(values) {
            *sum = sum.saturating_add(*value);
        }
        self.present |= present;
    }
}

impl<'a> std::iter::Sum<&'a Self> for Totals {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        parts.for_each(|part| whole.merge(part));
        whole
    }
}

pub(super) fn plus(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.zip(b).map(|(a, b)| a.saturating_add(b)).or(a).or(b)
}
