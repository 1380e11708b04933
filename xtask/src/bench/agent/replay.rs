//! The user-space pipeline alone, from the ring's bytes to lines, on one core.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::bench::Comparison;
use crate::rig;
use crate::shell::{Run, cargo, target_dir};

pub fn run(_: &Path) -> Result<()> {
    cargo().args(["build", "--quiet", "--release", "--example", "replay"]).run()?;
    let replay = |format| {
        let storm = rig::workload("spawn --count 3000 -- true --some-option=1 some/file.c")?;
        let mut replay = Command::new(target_dir().join("release/examples/replay"));
        replay.arg(format).arg(storm.get_program()).args(storm.get_args());
        Ok([replay.read()?.parse::<f64>()? / 1e3])
    };
    Comparison::new("Replayed kernel records", ["k exits/s"])
        .contender("json", || replay("json"))
        .contender("ecs", || replay("ecs"))
        .run(5)?;
    Ok(())
}
