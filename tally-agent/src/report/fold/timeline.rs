//! When each process ran, and how many CPUs were in use.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{Details, Process, Processes};
use crate::event::Timestamp;

/// The graph of CPUs has this many steps, unless they would be shorter than `MIN_STEP_NS`.
const STEPS: u64 = 20_000;
const MIN_STEP_NS: u64 = 1_000_000;

/// One process's life.
pub struct Bar<'a> {
    pub process: &'a Process,
    pub details: &'a Details,
    /// From the timeline's origin.
    pub time_ns: Range<u64>,
    /// A row in which it overlaps no other bar.
    pub lane: u32,
}

/// The selected processes over time.
pub struct Timeline<'a> {
    pub origin: Timestamp,
    pub length_ns: u64,
    /// In order of their start.
    pub bars: Vec<Bar<'a>>,
    pub lanes: u32,
    pub step_ns: u64,
    /// CPUs in use during each step, with each record's CPU time spread evenly over its interval.
    pub cpus: Vec<f64>,
}

impl<'a> Timeline<'a> {
    /// Nothing before `since` is shown.
    pub fn new(processes: &'a Processes, since: Timestamp) -> Self {
        let lives: Vec<_> = (processes.list().values())
            .filter(|process| process.selected)
            .filter_map(|process| {
                Some((process, process.details.as_deref()?, life(processes, process)?))
            })
            // A host has hundreds of old daemons that do nothing.
            .filter(|(process, details, _)| {
                !details.preexisting || details.status.is_some() || process.cpu_ns > 0
            })
            .collect();
        let spells = spells(processes);
        let times = lives.iter().map(|(.., life)| life).chain(spells.iter().map(|(time, _)| time));
        let origin = times.clone().map(|time| time.start).min().unwrap_or(0).max(since.unix_ns);
        let offset = |time: i64| time.max(origin).abs_diff(origin);
        let length_ns = times.map(|time| offset(time.end)).max().unwrap_or(0).max(1);

        let mut bars: Vec<_> = (lives.into_iter())
            .map(|(process, details, life)| Bar {
                process,
                details,
                time_ns: offset(life.start)..offset(life.end),
                lane: 0,
            })
            .collect();
        bars.sort_by_key(|bar| (bar.time_ns.start, Reverse(bar.time_ns.end)));
        // Those that were there before go below, to leave the first screen to what came and went.
        let lanes = pack(bars.iter_mut().filter(|bar| !bar.details.preexisting), 0);
        let lanes = pack(bars.iter_mut().filter(|bar| bar.details.preexisting), lanes);

        let step_ns = length_ns.div_ceil(STEPS).max(MIN_STEP_NS);
        let rates = spells.iter().map(|(time, cpus)| (offset(time.start)..offset(time.end), *cpus));
        let cpus = sum_in_steps(rates, step_ns, length_ns.div_ceil(step_ns) as usize);
        Self { origin: Timestamp { unix_ns: origin }, length_ns, bars, lanes, step_ns, cpus }
    }
}

/// From its start, or from that of the recording if that is later, to its latest record.
fn life(processes: &Processes, process: &Process) -> Option<Range<i64>> {
    let floor = processes.floor(process.details.as_ref()?.preexisting);
    Some(process.birth_ns()?.max(floor)..process.last_seen()?.unix_ns)
}

/// Each interval in which a process used CPU, and how many CPUs that was on average.
fn spells(processes: &Processes) -> Vec<(Range<i64>, f64)> {
    let mut sorted: Vec<_> = processes.spells.iter().collect();
    sorted.sort_unstable_by_key(|spell| (spell.process, spell.until));
    let mut spells = Vec::with_capacity(sorted.len());
    for own in sorted.chunk_by(|a, b| a.process == b.process) {
        let process = &processes.list()[own[0].process as usize];
        // A file can begin within a record's interval, whose length the cadence then tells.
        let mut previous = match processes.cadence.interval_ns() {
            Some(_) => process.birth_ns(),
            None => life(processes, process).map(|life| life.start),
        };
        for spell in own {
            let end = spell.until.unix_ns;
            let own_start =
                previous.replace(end).map(|previous| processes.cadence.busy_since(previous, end));
            let start = spell.since.map(|since| since.unix_ns).or(own_start).unwrap_or(end);
            let start = start.min(end.saturating_sub(1));
            if spell.cpu_ns > 0 {
                let cpus = spell.cpu_ns as f64 / end.abs_diff(start).max(1) as f64;
                spells.push((start.max(processes.floor(false))..end, cpus));
            }
        }
    }
    spells
}

/// Gives each bar the first free lane from `first_lane` on. Returns the lane after the last.
fn pack<'a: 'b, 'b>(bars: impl Iterator<Item = &'b mut Bar<'a>>, first_lane: u32) -> u32 {
    let (mut busy, mut free) = (BinaryHeap::new(), BinaryHeap::new());
    let mut lanes = first_lane;
    for bar in bars {
        while let Some(&Reverse((end, lane))) = busy.peek()
            && end < bar.time_ns.start
        {
            busy.pop();
            free.push(Reverse(lane));
        }
        bar.lane = free.pop().map_or(lanes, |Reverse(lane)| lane);
        lanes = lanes.max(bar.lane + 1);
        busy.push(Reverse((bar.time_ns.end, bar.lane)));
    }
    lanes
}

/// The mean, in each step, of the sum of some rates that each hold for a time.
fn sum_in_steps(
    rates: impl Iterator<Item = (Range<u64>, f64)>,
    step_ns: u64,
    steps: usize,
) -> Vec<f64> {
    let mut changes = vec![0.0; steps + 2];
    for (time_ns, rate) in rates {
        for (at, change) in [(time_ns.start, rate), (time_ns.end, -rate)] {
            let (step, late) = ((at / step_ns) as usize, (at % step_ns) as f64 / step_ns as f64);
            changes[step] += change * (1.0 - late);
            changes[step + 1] += change * late;
        }
    }
    let levels = changes[..steps].iter().scan(0.0, |level: &mut f64, change| {
        *level += change;
        Some((level.max(0.0) * 1e4).round() / 1e4)
    });
    levels.collect()
}
