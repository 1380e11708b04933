//! The cost of unusual processes, at two sizes each, to show that it grows no faster than they do.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::cost_of;
use crate::bench::Comparison;
use crate::rig::{self, Tracer};

const PROCESSES: u32 = 3_000;

pub fn run(tally: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let each = |mut work: Command, count: u32| {
        let cgroup = rig::scratch_cgroup()?;
        let agent = [Tracer::unread(&mut rig::watch(tally, &cgroup))?];
        let (usage, [own, probes]) = cost_of(&agent, || cgroup.run(&mut work))?;
        ensure!(usage.status.success(), "the workload failed");
        Ok([own + probes, probes].map(|seconds| seconds * 1e6 / f64::from(count)))
    };
    let storm = || rig::workload(&format!("spawn --count {PROCESSES} -- true"));
    let with_arguments = |count| {
        let mut storm = storm()?;
        storm.args((0..count).map(|index| format!("-Iinclude/part{index}")));
        each(storm, PROCESSES)
    };
    let at_depth = |depth| {
        let (mut storm, deep) = (storm()?, folder.path().join("directory/".repeat(depth)));
        std::fs::create_dir_all(&deep)?;
        storm.current_dir(deep);
        each(storm, PROCESSES)
    };
    let of = |behaviour: &str, count| each(rig::workload(&format!("{behaviour} {count}"))?, count);
    Comparison::new("Cost by shape", ["µs each", "in probes"])
        .contender("process", || with_arguments(0))
        .contender("process, 200 arguments", || with_arguments(200))
        .contender("process, 10,000 arguments", || with_arguments(10_000))
        .contender("process, 10 folders deep", || at_depth(10))
        .contender("process, 100 folders deep", || at_depth(100))
        .contender("thread, of 10,000 in turn", || of("thread-churn", 10_000))
        .contender("thread, of 100,000 in turn", || of("thread-churn", 100_000))
        .contender("thread, of 1,000 at once", || of("thread-crowd", 1_000))
        .contender("thread, of 10,000 at once", || of("thread-crowd", 10_000))
        .contender("process, of 2,000 at once", || of("sleepers", 2_000))
        .contender("process, of 20,000 at once", || of("sleepers", 20_000))
        .run(3)?;
    Ok(())
}
