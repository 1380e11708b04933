//! The agent's share of a real parallel build.

use std::path::Path;

use anyhow::{Result, ensure};

use super::cost_of;
use crate::bench::Comparison;
use crate::rig::{self, Tracer};
use crate::shell::cargo;

pub fn run(tally: &Path) -> Result<()> {
    let build = || {
        let (cgroup, target) = (rig::scratch_cgroup()?, tempfile::tempdir()?);
        let agent = [Tracer::unread(&mut rig::watch(tally, &cgroup))?];
        let mut cargo = cargo();
        cargo.args(["build", "--quiet", "--package", "xtask", "--target-dir"]).arg(target.path());
        let (usage, [own, probes]) = cost_of(&agent, || cgroup.run(&mut cargo))?;
        ensure!(usage.status.success(), "the build failed");
        let seconds = cgroup.cpu_ns() as f64 / 1e9;
        Ok([100.0 * (own + probes) / seconds, 100.0 * probes / seconds, seconds])
    };
    Comparison::new("A clean `cargo build -p xtask`", ["% of CPU", "in probes", "build CPU s"])
        .contender("tally", build)
        .run(3)?;
    Ok(())
}
