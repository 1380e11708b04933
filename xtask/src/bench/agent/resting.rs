//! Start-up, idle cost, memory and latency, by the number of live processes.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::{ClockId, clock_gettime};
use tally_tests::{Cgroup, Guard};

use super::cost_of;
use crate::bench::Comparison;
use crate::rig::{self, Tracer, is_type};

/// Longer than the sample interval, so that it holds a census.
const IDLE: Duration = Duration::from_secs(31);
/// A young process gets looks at its memory, which belong to the cost of starting it.
const YOUTH: Duration = Duration::from_secs(27);
const SECONDS_A_DAY: f64 = 86_400.0;

pub fn memory(tally: &Path) -> Result<()> {
    let measure = |processes| {
        let (cgroup, _sleepers) = with_sleepers(processes)?;
        let began = Instant::now();
        let agent = Tracer::unread(&mut rig::watch(tally, &cgroup))?;
        let start_ms = began.elapsed().as_secs_f64() * 1e3;
        // Steady means after the first samples and a storm.
        cgroup.run_json(&mut rig::workload("spawn --count 3000")?);
        sleep(Duration::from_secs(2));
        let memory = agent.footprint();
        Ok([start_ms, memory.rss_mib()?, memory.peak_rss_mib()?, memory.maps_mib()?])
    };
    Comparison::new("Start and memory", ["start ms", "RSS MiB", "peak MiB", "maps MiB"])
        .contender("1 live process", || measure(0))
        .contender("1,000", || measure(1_000))
        .contender("20,000", || measure(20_000))
        .run(3)?;
    Ok(())
}

pub fn idle(tally: &Path) -> Result<()> {
    let measure = || {
        let (cgroup, _sleepers) = with_sleepers(1_000)?;
        let agent = [Tracer::unread(&mut rig::watch(tally, &cgroup))?];
        sleep(YOUTH);
        let ((), [own, probes]) = cost_of(&agent, || sleep(IDLE))?;
        Ok([own + probes, probes].map(|seconds| 100.0 * seconds / IDLE.as_secs_f64()))
    };
    Comparison::new("Idle, with 1,000 sleeping processes", ["% of a core", "in probes"])
        .contender("tally", measure)
        .run(1)?;
    Ok(())
}

pub fn latency(tally: &Path) -> Result<()> {
    let measure = |storm: &str| {
        let cgroup = rig::scratch_cgroup()?;
        let agent = Tracer::start(&mut rig::watch(tally, &cgroup), |delays: &mut Vec<_>, line| {
            delays.extend(is_type(line, "exit").then(|| milliseconds_since(line)).flatten());
        })?;
        cgroup.run_json(&mut rig::workload(storm)?);
        sleep(Duration::from_millis(500));
        let mut delays = agent.stop()?;
        delays.sort_by(f64::total_cmp);
        let at =
            |percent: usize| delays.get(delays.len() * percent / 100).copied().context("no exits");
        Ok([at(50)?, at(99)?])
    };
    Comparison::new("From an exit to its line being read", ["p50 ms", "p99 ms"])
        .contender("a trickle", || measure("spawn --seconds 2 --cpus 0 -- sh -c sleep${IFS}0.013"))
        .contender("a storm", || measure("spawn --seconds 2"))
        .run(3)?;
    Ok(())
}

fn with_sleepers(count: u32) -> Result<(Cgroup, Guard)> {
    let cgroup = rig::scratch_cgroup()?;
    let mut sleepers = cgroup.spawn(&mut rig::workload(&format!("sleepers {count}"))?);
    sleepers.read_line();
    Ok((cgroup, sleepers))
}

/// The age of a record, from the time of day in its `time`.
fn milliseconds_since(line: &str) -> Option<f64> {
    let time_of_day = line.split_once('T')?.1.split_once('Z')?.0;
    let then = time_of_day
        .split(':')
        .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    let now = Duration::from(clock_gettime(ClockId::CLOCK_REALTIME).ok()?).as_secs_f64();
    Some((now - then).rem_euclid(SECONDS_A_DAY) * 1e3)
}
