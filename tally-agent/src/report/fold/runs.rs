//! The agent runs behind a stream: which lines were seen before, and what no run covered.

use std::ops::RangeInclusive;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use roaring::RoaringTreemap;

use crate::event::{Text, Timestamp};
use crate::report::units::{clock, counted, duration};
use crate::source::stream::{Kind, Label, Number, Row};

/// How often a run's set of lines is packed into ranges.
const PACK_INTERVAL: u64 = 1 << 22;

/// Every run met. An unbroken stretch of lines takes no memory, and a broken one a bit a line.
#[derive(Clone, Default)]
pub struct Runs {
    by_id: IndexMap<Text, Run, RandomState>,
    latest: usize,
    duplicates: u64,
}

#[derive(Clone, Default)]
struct Run {
    host: Text,
    seqs: RoaringTreemap,
    /// Lines in a row that are not yet in `seqs`, and all above it.
    streak: std::ops::Range<u64>,
    lines: u64,
    times: Option<(Timestamp, Timestamp)>,
    stopped: bool,
}

impl Runs {
    /// Returns false for a line that was seen before.
    pub fn admit(&mut self, row: &Row) -> bool {
        let Some(id) = row.label(Label::RunId) else { return true };
        if self.by_id.get_index(self.latest).is_none_or(|(latest, _)| latest != id) {
            let host = row.label(Label::Host).unwrap_or_default();
            let new = || Run { host: host.into(), ..Run::default() };
            self.latest = (self.by_id.get_index_of(id))
                .unwrap_or_else(|| self.by_id.insert_full(id.into(), new()).0);
        }
        let run = &mut self.by_id[self.latest];
        if row.number(Number::Seq).is_some_and(|seq| !run.insert(seq)) {
            self.duplicates += 1;
            return false;
        }
        run.times = widened(run.times, row.time);
        run.stopped |= row.kind == Kind::Stop;
        true
    }

    /// What a reader must know of the runs that touch `period`.
    pub fn notes(&self, period: &RangeInclusive<Timestamp>) -> Vec<String> {
        let touches =
            |from: Timestamp, to: Timestamp| from <= *period.end() && to >= *period.start();
        let mut runs: Vec<_> =
            self.by_id.values().filter_map(|run| Some((run, run.times?))).collect();
        runs.sort_by_key(|&(run, times)| (&run.host, times));

        let mut notes = Vec::new();
        for host_runs in runs.chunk_by(|(a, _), (b, _)| a.host == b.host) {
            let mut covered_until = None;
            for &(run, (first, last)) in host_runs {
                let span = |from: Timestamp, to: Timestamp| {
                    let length = duration(to.unix_ns.abs_diff(from.unix_ns));
                    format!("{} for {length} from {}", run.host, clock(from))
                };
                match covered_until {
                    Some(until) if until < first && touches(until, first) => {
                        notes.push(format!("gap: no agent ran on {}", span(until, first)));
                    }
                    Some(until) if until > first && touches(first, last.min(until)) => {
                        let span = span(first, last.min(until));
                        notes.push(format!(
                            "overlap: two agents ran on {span}; what both saw counts twice"
                        ));
                    }
                    _ => {}
                }
                covered_until = covered_until.max(Some(last));
                if run.missing() > 0 && touches(first, last) {
                    let (lines, span) = (counted(run.missing(), "line"), span(first, last));
                    notes.push(format!("missing: {lines} of the run on {span}"));
                }
                if !run.stopped && period.contains(&last) {
                    let (host, last) = (&run.host, clock(last));
                    notes.push(format!(
                        "unfinished: the run on {host} has no stop record after {last}"
                    ));
                }
            }
        }
        if self.duplicates > 0 {
            notes.push(format!("duplicates: {} ignored", counted(self.duplicates, "line")));
        }
        notes
    }
}

impl Run {
    /// Returns whether `seq` is new.
    fn insert(&mut self, seq: u64) -> bool {
        let next = seq.saturating_add(1);
        let is_new = if seq == self.streak.end {
            self.streak.end = next;
            true
        } else if seq > self.streak.end {
            self.seqs.insert_range(std::mem::replace(&mut self.streak, seq..next));
            true
        } else {
            seq < self.streak.start && self.seqs.insert(seq)
        };
        self.lines += u64::from(is_new);
        if is_new && self.lines.is_multiple_of(PACK_INTERVAL) {
            self.seqs.optimize();
        }
        is_new
    }

    /// Lines between the first and the last that were not seen.
    fn missing(&self) -> u64 {
        let first = self.seqs.min().unwrap_or(self.streak.start);
        (self.streak.end - first).saturating_sub(self.lines)
    }
}

/// The first and last of `times` and `time`.
pub fn widened(
    times: Option<(Timestamp, Timestamp)>,
    time: Option<Timestamp>,
) -> Option<(Timestamp, Timestamp)> {
    let Some(time) = time else { return times };
    Some(times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_new_once_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut run, mut seen) = (Run::default(), std::collections::BTreeSet::new());
            for _ in 0..random.usize(1..10) {
                let start = random.u64(..100);
                for seq in start..start + random.u64(1..20) {
                    assert_eq!(run.insert(seq), seen.insert(seq));
                }
            }
            let width = seen.last().unwrap() - seen.first().unwrap() + 1;
            assert_eq!(run.missing(), width - seen.len() as u64);
        }
    }
}
