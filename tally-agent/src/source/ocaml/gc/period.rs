//! Sums what a collector did over a stretch of time.

use super::{Clock, Fact, Runtime};
use crate::event::Gc;
use crate::report::histogram::Histogram;

/// Figures come from the program, and must still fit a reader's signed 64 bits.
const LARGEST: u64 = i64::MAX as u64;

#[derive(Default)]
pub struct Period {
    /// The one domain that this is about, if not the whole program.
    only: Option<usize>,
    has_logged: Vec<bool>,
    minor_collections: u64,
    major_collections: u64,
    allocated_bytes: Option<u64>,
    promoted_bytes: Option<u64>,
    gc_ns: u64,
    pauses: Histogram,
    longest_pause_start_ns: Option<u64>,
    lost_words: Option<u64>,
    has_gap: bool,
}

impl Period {
    /// A period that will be given the facts of one domain.
    pub fn of_domain(domain: usize) -> Self {
        Self { only: Some(domain), ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, domain: usize, fact: Fact) {
        if domain >= self.has_logged.len() {
            self.has_logged.resize(domain + 1, false);
        }
        self.has_logged[domain] = true;
        // Every domain logs every collection, and the first domain outlives the others.
        let collections = u64::from(domain == self.only.unwrap_or(0));
        let add_to = |sum: &mut Option<u64>, more| *sum = Some(plus(sum.unwrap_or(0), more));
        match fact {
            Fact::Pause { start_ns, duration_ns } => {
                let duration_ns = duration_ns.min(LARGEST);
                if Some(duration_ns) > self.pauses.max() {
                    self.longest_pause_start_ns = Some(start_ns);
                }
                self.pauses.record(duration_ns);
                self.gc_ns = plus(self.gc_ns, duration_ns);
            }
            Fact::MinorCollection { allocated_bytes } => {
                self.minor_collections += collections;
                add_to(&mut self.allocated_bytes, allocated_bytes);
            }
            Fact::Promotion { bytes } => add_to(&mut self.promoted_bytes, bytes),
            Fact::MajorCycle => self.major_collections += collections,
            Fact::Presence => {}
            Fact::Lost { words } => add_to(&mut self.lost_words, words),
            Fact::Gap => self.has_gap = true,
        }
    }

    /// Without the program's clock, the time of the longest pause is unknown.
    pub fn figures(&self, runtime: &Runtime, clock: Option<Clock>) -> Gc {
        let heap = runtime.heap_bytes(self.only);
        let domains = self.has_logged.iter().filter(|&&has_logged| has_logged).count() as u64;
        let longest_pause = clock.zip(self.longest_pause_start_ns);
        Gc {
            minor_collections: Some(self.minor_collections),
            major_collections: Some(self.major_collections),
            minor_allocated_bytes: self.allocated_bytes,
            promoted_bytes: self.promoted_bytes,
            gc_ns: Some(self.gc_ns),
            pause_p50_ns: self.pauses.percentile(50),
            pause_p99_ns: self.pauses.percentile(99),
            pause_max_ns: self.pauses.max(),
            pause_max_time: longest_pause.map(|(clock, start_ns)| clock.wall_time(start_ns)),
            heap_bytes: heap.map(|(bytes, _)| bytes.min(LARGEST)),
            live_bytes: heap.map(|(_, bytes)| bytes.min(LARGEST)),
            domains: self.only.is_none().then_some(domains),
            lost_words: self.lost_words,
            partial: self.has_gap || self.lost_words.is_some(),
        }
    }
}

fn plus(a: u64, b: u64) -> u64 {
    a.saturating_add(b).min(LARGEST)
}
