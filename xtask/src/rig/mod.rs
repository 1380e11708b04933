//! Runs a tracer beside a workload in a scratch cgroup, and reads what it costs.

mod footprint;
mod tracer;

pub use footprint::Footprint;
pub use tracer::Tracer;

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tally_tests::Cgroup;

use crate::shell::{Run, cargo, target_dir};

/// The tests' `workload` program with these space-separated arguments.
pub fn workload(arguments: &str) -> Result<Command> {
    static BUILT: OnceLock<()> = OnceLock::new();
    if BUILT.get().is_none() {
        cargo()
            .args(["build", "-q", "--release", "-p", "tally-tests", "--bin", "workload"])
            .run()?;
        BUILT.get_or_init(|| ());
    }
    let mut command = Command::new(target_dir().join("release/workload"));
    command.args(arguments.split_whitespace());
    Ok(command)
}

/// A figure from the last line that a workload prints.
pub fn figure(lines: &[Value], name: &str) -> Result<f64> {
    lines.last().and_then(|line| line[name].as_f64()).with_context(|| format!("no {name}"))
}

pub fn scratch_cgroup() -> Result<Cgroup> {
    ensure!(nix::unistd::geteuid().is_root(), "measuring the agent needs root");
    Ok(Cgroup::new())
}

/// `tally watch` on that cgroup, with default settings otherwise.
pub fn watch(tally: &Path, cgroup: &Cgroup) -> Command {
    let mut command = Command::new(tally);
    command.arg("watch").arg("--cgroup").arg(cgroup.path());
    command
}

/// The number after `"name":` in a record, without the cost of parsing it all.
pub fn number(line: &str, name: &str) -> Option<u64> {
    let rest = line.split_once(&format!("\"{name}\":"))?.1;
    rest[..rest.find(|c: char| !c.is_ascii_digit())?].parse().ok()
}

pub fn is_type(line: &str, kind: &str) -> bool {
    line.strip_prefix("{\"type\":\"").is_some_and(|rest| rest.starts_with(kind))
}
