//! How much the hooks slow programs that do nothing but set them off.

use std::path::Path;

use anyhow::Result;

use crate::bench::Comparison;
use crate::rig::{self, Tracer};

/// The workload, and how many of the timed things it does.
const LOOPS: [(&str, f64); 3] = [("faults", 1e5), ("ping-pong", 5e4), ("write-after-fork", 5e4)];
/// A loop's best of this many runs is the one that nothing else disturbed.
const RUNS: usize = 3;

pub fn run(tally: &Path) -> Result<()> {
    let cgroup = rig::scratch_cgroup()?;
    let time = |options: Option<&[&str]>| -> Result<[f64; 3]> {
        let start = |options| Tracer::unread(rig::watch(tally, &cgroup).args(options));
        let agent = options.map(start).transpose()?;
        let mut best = [f64::INFINITY; 3];
        for (best, (name, count)) in best.iter_mut().zip(LOOPS) {
            for _ in 0..RUNS {
                let lines = cgroup.run_json(&mut rig::workload(&format!("{name} {count}"))?);
                *best = best.min(rig::figure(&lines, "elapsed_ns")? / count);
            }
        }
        agent.map(Tracer::stop).transpose()?;
        Ok(best)
    };
    Comparison::new("Slow-down of pure loops", ["ns/fault", "ns/round", "ns/write"])
        .contender("no agent", || time(None))
        .contender("tally", || time(Some(&[])))
        .contender("tally --faults off", || time(Some(&["--faults", "off"])))
        .run(9)?;
    Ok(())
}
