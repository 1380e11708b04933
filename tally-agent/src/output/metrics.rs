//! Prometheus metrics, counted before any filter.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use nix::time::{ClockId, clock_gettime};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::event::{Exit, Loss, Text};

/// Further units share the label `other`, which has no suffix and so is no unit's name.
const MAX_UNITS: usize = 500;

/// Scopes come and go, so a unit with no exit for this long gives up its label when room is short.
const IDLE_UNIT: Duration = Duration::from_secs(15 * 60);

type Seconds = Counter<f64, AtomicU64>;
type Labels<const N: usize> = [(&'static str, String); N];

const COUNTS: [(&str, &str); 5] = [
    ("exits", "Processes that have exited"),
    ("exited_failures", "Exits with a code other than 0, or by a signal other than SIGPIPE"),
    ("exited_oom_kills", "Processes that the out-of-memory killer ended"),
    ("exited_minor_faults", "Minor page faults of processes that have exited"),
    ("exited_major_faults", "Major page faults of processes that have exited"),
];

pub struct Metrics {
    registry: Arc<Registry>,
    counts: [Family<Labels<1>, Counter>; COUNTS.len()],
    cpu: Family<Labels<1>, Seconds>,
    lost: Family<Labels<2>, Counter>,
    rolled_up: Counter,
    queue_bytes: Gauge,
    /// Each unit's series, so that an exit costs one look-up.
    units: HashMap<Text, Unit>,
    swept_at: Instant,
}

struct Unit {
    counts: [Counter; COUNTS.len()],
    cpu: Seconds,
    active: bool,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(OwnCost));
        let ours = registry.sub_registry_with_prefix("tally");
        Self {
            counts: COUNTS.map(|(name, help)| register(ours, name, help)),
            cpu: register(ours, "exited_cpu_seconds", "Whole-life CPU time of exited processes"),
            lost: register(ours, "lost", "What was lost, and at which stage"),
            rolled_up: register(ours, "rolled_up_exits", "Exits that got no line of their own"),
            queue_bytes: register(ours, "queue_bytes", "Records waiting to be written"),
            registry: Arc::new(registry),
            units: HashMap::default(),
            swept_at: Instant::now(),
        }
    }
}

fn register<M>(registry: &mut Registry, name: &str, help: &str) -> M
where
    M: prometheus_client::registry::Metric + Clone + Default,
{
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    /// A function that gives the current values in Prometheus's text format.
    pub fn page(&self) -> impl Fn() -> String + use<> {
        let registry = Arc::clone(&self.registry);
        move || {
            let mut text = String::new();
            encode_registry(&mut text, &registry).expect("a string takes any text");
            name_counters_in_full(text)
        }
    }

    pub(super) fn count_exit(&mut self, exit: &Exit) {
        let unit = self.unit(exit.identity.placement.unit.as_deref().unwrap_or_default());
        let (outcome, counters) = (&exit.outcome, &exit.counters);
        let (minor, major) =
            (counters.minor_faults.unwrap_or(0), counters.major_faults.unwrap_or(0));
        let terms = [1, outcome.failed().into(), outcome.oom_killed.into(), minor, major];
        for (counter, term) in unit.counts.iter().zip(terms).filter(|(_, term)| *term > 0) {
            counter.inc_by(term);
        }
        unit.cpu.inc_by(counters.cpu_ns.unwrap_or(0) as f64 / 1e9);
        unit.active = true;
    }

    pub(super) fn count_loss(&self, loss: &Loss) {
        let labels = [("stage", loss.stage.to_string()), ("what", loss.what.to_string())];
        self.lost.get_or_create(&labels).inc_by(loss.count);
    }

    pub(super) fn count_rolled_up(&self) {
        self.rolled_up.inc();
    }

    pub(super) fn update(&mut self, now: Instant, queue_bytes: usize) {
        self.queue_bytes.set(queue_bytes as i64);
        if now - self.swept_at < IDLE_UNIT {
            return;
        }
        self.swept_at = now;
        let crowded = self.units.len() >= MAX_UNITS;
        self.units.retain(|name, unit| {
            let keep = std::mem::take(&mut unit.active) || !crowded;
            if !keep {
                let labels = [("unit", name.to_string())];
                self.counts.iter().for_each(|family| _ = family.remove(&labels));
                self.cpu.remove(&labels);
            }
            keep
        });
    }

    fn unit(&mut self, name: &str) -> &mut Unit {
        let admitted = self.units.len() < MAX_UNITS || self.units.contains_key(name);
        let name = if admitted { name } else { "other" };
        if !self.units.contains_key(name) {
            let labels = [("unit", name.to_owned())];
            let counts = self.counts.each_ref().map(|family| family.get_or_create_owned(&labels));
            let unit = Unit { counts, cpu: self.cpu.get_or_create_owned(&labels), active: true };
            self.units.insert(name.into(), unit);
        }
        self.units.get_mut(name).expect("present or just inserted")
    }
}

/// The client writes OpenMetrics, which describes a counter without its `_total`. Prometheus's
/// own format, the only one that every scraper and `promtool` read, wants the full name.
fn name_counters_in_full(text: String) -> String {
    let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    let counters: Vec<_> = types.filter_map(|line| line.strip_suffix(" counter")).collect();
    let full = |line: &str| {
        let [hash, keyword, name, rest] =
            line.splitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
        (hash == "#" && counters.contains(&name))
            .then(|| format!("# {keyword} {name}_total {rest}"))
    };
    text.split_inclusive('\n').map(|line| full(line).unwrap_or_else(|| line.into())).collect()
}

/// The agent's cost, read at each scrape, under the names that all Prometheus clients use.
#[derive(Debug)]
struct OwnCost;

impl Collector for OwnCost {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let mut put = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };
        if let Ok(cpu) = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID) {
            let seconds = ConstCounter::new(Duration::from(cpu).as_secs_f64());
            put("process_cpu_seconds", "The agent's CPU time, without its probes'.", &seconds)?;
        }
        if let Ok(statm) = procfs::process::Process::myself().and_then(|own| own.statm()) {
            let bytes = ConstGauge::new((statm.resident * procfs::page_size()) as i64);
            put("process_resident_memory_bytes", "The agent's memory, rings included.", &bytes)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_bounded_and_idle_ones_make_room() {
        let mut metrics = Metrics::default();
        let page = metrics.page();
        let exit_in = |metrics: &mut Metrics, unit: &str| {
            let mut exit = Exit::default();
            exit.identity.placement.unit = Some(unit.into());
            metrics.count_exit(&exit);
        };
        (0..MAX_UNITS + 7).for_each(|n| exit_in(&mut metrics, &format!("{n}.scope")));
        assert_eq!(page().matches("tally_exits_total{").count(), MAX_UNITS + 1);
        assert!(page().contains("tally_exits_total{unit=\"other\"} 7\n"));

        for sweep in 1..=2 {
            exit_in(&mut metrics, "3.scope");
            metrics.update(Instant::now() + sweep * IDLE_UNIT, 0);
        }
        exit_in(&mut metrics, "a\"\\x2d\n.service");
        assert_eq!(page().matches("tally_exits_total{").count(), 2);
        assert!(page().contains("tally_exits_total{unit=\"3.scope\"} 3\n"));
        assert!(page().contains(r#"tally_exits_total{unit="a\"\\x2d\n.service"} 1"#));
    }
}
