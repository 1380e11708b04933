//! The last few seconds of a stream, kept so that they can be grouped by any key.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use foldhash::HashMap;

use super::cadence::{Cadence, sum_since};
use super::{Key, Totals};
use crate::event::{Text, Timestamp};
use crate::report::text::shortened;
use crate::source::stream::{Kind, Label, Number, Row};

/// The window slides in this many steps.
const SLICES: i64 = 50;
/// Processes choose their own names, so there must be bounds. Past them, figures lose their keys.
const MAX_ENTRIES_PER_SLICE: usize = 4_000;
const MAX_LIVE: usize = 250_000;
const KEPT_FAILURES: usize = 200;
const CLOCK_STEP_NS: u64 = 10_000_000_000;

/// A process's value for every [`Key`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Keys(Arc<[Option<Text>; 9]>);

/// What some processes did within the window.
#[derive(Clone, Default)]
pub struct Activity {
    /// CPUs in use by processes that are alive, and by ones that are gone.
    pub live_cpus: f64,
    pub exited_cpus: f64,
    pub live: u64,
    /// Of the live ones, together.
    pub rss_bytes: Option<u64>,
    /// Of those that exited.
    pub exits: Totals,
}

#[derive(Clone)]
pub struct Failure {
    pub time: Timestamp,
    pub keys: Keys,
    pub status: String,
    pub command: String,
}

/// The window at one moment.
#[derive(Default)]
pub struct Snapshot {
    pub now: Timestamp,
    /// Less than the window's length while the stream is younger than that.
    pub span_ns: u64,
    pub activities: HashMap<Keys, Activity>,
    /// The newest first, from any time.
    pub failures: Vec<Failure>,
}

struct Live {
    keys: Keys,
    rss_bytes: Option<u64>,
    seen: i64,
    /// Its use up to then.
    cpus: f64,
}

/// Records that ended in one slice, by their keys and the slice in which their CPU use began.
type Slice = HashMap<(Keys, i64), Spent>;

#[derive(Default)]
struct Spent {
    sampled_cpu_ns: u64,
    exits: Totals,
}

pub struct Window {
    slice_ns: i64,
    slices: BTreeMap<i64, Slice>,
    live: HashMap<Text, Live>,
    failures: VecDeque<Failure>,
    cadence: Cadence,
    times: Option<(Timestamp, Timestamp)>,
    newest_run: Option<Text>,
}

impl Window {
    pub fn new(length: Duration) -> Self {
        Self {
            slice_ns: (length.as_nanos() as i64 / SLICES).max(1),
            slices: BTreeMap::new(),
            live: HashMap::default(),
            failures: VecDeque::new(),
            cadence: Cadence::default(),
            times: None,
            newest_run: None,
        }
    }

    pub fn newest(&self) -> Option<Timestamp> {
        self.times.map(|(_, last)| last)
    }

    pub fn add(&mut self, row: &Row) {
        self.cadence.add(row);
        self.follow_clock(row);
        let Some(time) = row.time.filter(|_| row.is_cost()) else { return };
        let (now, cpu_ns) = (time.unix_ns, row.or_zero(Number::CpuDeltaNs));
        let keys = Keys::of(row);
        let id = row.label(Label::Id);
        let previous = id.and_then(|id| self.live.remove(id)).map(|live| live.seen);
        let born = now.saturating_sub_unsigned(row.or_zero(Number::WallNs));
        let since = match row.kind {
            Kind::Exit | Kind::Sample => self.cadence.busy_since(previous.unwrap_or(born), now),
            _ => sum_since(row).map_or(now, |since| since.unix_ns),
        };
        let since = since.min(now);

        if let Some(id) = id.filter(|_| row.kind == Kind::Sample && self.live.len() < MAX_LIVE) {
            // One sample says too little of a process to guess that it goes on.
            let cpus = previous.map_or(0.0, |_| cpu_ns as f64 / now.abs_diff(since).max(1) as f64);
            let rss_bytes = row.number(Number::RssBytes);
            self.live.insert(id.into(), Live { keys: keys.clone(), rss_bytes, seen: now, cpus });
        }
        if row.failed() {
            let (status, command) =
                (row.status().unwrap_or_default(), shortened(&row.command(), 500).into());
            self.failures.truncate(KEPT_FAILURES - 1);
            self.failures.push_front(Failure { time, keys: keys.clone(), status, command });
        }

        let (first_slice, last_slice) =
            (since.div_euclid(self.slice_ns), now.div_euclid(self.slice_ns));
        let slice = self.slices.entry(last_slice).or_default();
        let mut entry = (keys, first_slice);
        if slice.len() >= MAX_ENTRIES_PER_SLICE && !slice.contains_key(&entry) {
            entry = (Keys::default(), last_slice);
        }
        let spent = slice.entry(entry).or_default();
        match row.kind {
            Kind::Sample => spent.sampled_cpu_ns = spent.sampled_cpu_ns.saturating_add(cpu_ns),
            _ => spent.exits.add(row),
        }
        if self.slices.len() > SLICES as usize + 1 {
            self.slices.pop_first();
        }
    }

    /// One run's records come in order, so a long way back means that its clock was set back.
    fn follow_clock(&mut self, row: &Row) {
        let (Some(time), run) = (row.time, row.label(Label::RunId)) else { return };
        let newest = self.newest().unwrap_or(time);
        if time >= newest {
            self.newest_run = run.map(Text::new);
        } else if newest.unix_ns.abs_diff(time.unix_ns) > CLOCK_STEP_NS
            && self.newest_run.as_deref() == run
        {
            self.slices.clear();
            self.live.values_mut().for_each(|live| (live.seen, live.cpus) = (i64::MIN, 0.0));
            self.times = None;
        }
        self.times = super::widened(self.times, row.time);
    }

    /// Forgets a host's live processes, since a new run samples them all again.
    pub fn restart(&mut self, host: Option<&str>) {
        self.live.retain(|_, live| live.keys.get(Key::Host) != host);
    }

    pub fn snapshot(&self, now: Timestamp) -> Snapshot {
        let first_slice = now.unix_ns.div_euclid(self.slice_ns).saturating_sub(SLICES);
        let start = first_slice.saturating_mul(self.slice_ns);
        let start = self.times.map_or(start, |(first, _)| start.max(first.unix_ns));
        let first_slice = start.div_euclid(self.slice_ns);
        let span_ns = now.unix_ns.abs_diff(start).max(1);
        let mut activities = HashMap::<Keys, Activity>::default();

        for (last, slice) in self.slices.range(first_slice..) {
            for ((keys, first), spent) in slice {
                let within =
                    (last - first.max(&first_slice) + 1) as f64 / (last - first + 1) as f64;
                let activity = activities.entry(keys.clone()).or_default();
                activity.live_cpus += spent.sampled_cpu_ns as f64 * within / span_ns as f64;
                activity.exited_cpus +=
                    spent.exits.cpu_ns.unwrap_or(0) as f64 * within / span_ns as f64;
                activity.exits.merge(&spent.exits);
            }
        }
        for live in self.live.values() {
            // Until its next sample is due, a process is taken to go on as it did.
            let goes_on = self.cadence.interval_ns().is_some()
                && !self.cadence.was_idle(live.seen, now.unix_ns);
            let unseen_ns =
                if goes_on { now.unix_ns.saturating_sub(live.seen.max(start)).max(0) } else { 0 };
            let live_cpus = live.cpus * unseen_ns as f64 / span_ns as f64;
            let own =
                Activity { live_cpus, live: 1, rss_bytes: live.rss_bytes, ..Activity::default() };
            activities.entry(live.keys.clone()).or_default().merge(&own);
        }
        Snapshot { now, span_ns, activities, failures: self.failures.iter().cloned().collect() }
    }
}

impl Keys {
    fn of(row: &Row) -> Self {
        let keys = Key::value_variants();
        Self(Arc::new(std::array::from_fn(|index| keys[index].of(row).map(Text::from))))
    }

    pub fn get(&self, key: Key) -> Option<&str> {
        self.0[key as usize].as_deref()
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(Option::as_deref)
    }
}

impl Activity {
    pub fn cpus(&self) -> f64 {
        self.live_cpus + self.exited_cpus
    }

    pub fn merge(&mut self, other: &Self) {
        self.live_cpus += other.live_cpus;
        self.exited_cpus += other.exited_cpus;
        self.live += other.live;
        self.rss_bytes = super::totals::plus(self.rss_bytes, other.rss_bytes);
        self.exits.merge(&other.exits);
    }
}
