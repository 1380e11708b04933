//! `tally snapshot --all` against smem, which also reports every process's PSS and USS.

use super::Comparison;
use crate::shell::Run;
use crate::tools::debian;
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;

/// Starts `$1` sleepers, times the rest of its arguments, and prints nanoseconds and lines.
/// The sleepers end with this shell, which is their pid namespace's first process.
const TRIAL: &str = r#"
    for _ in $(seq "$1"); do sleep 600 & done
    shift; out=$(mktemp); sleep 0.5
    began=$(date +%s%N); "$@" >"$out" || exit; ended=$(date +%s%N)
    echo $((ended - began)) $(wc -l <"$out"); rm "$out""#;

pub fn run(tally: &Path) -> Result<()> {
    debian::install(&["smem"])?;
    for processes in [100, 1000] {
        Comparison::new(format!("Snapshot of {processes} processes"), ["ms"])
            .contender("tally snapshot --all", || trial(processes, tally, &["snapshot", "--all"]))
            .contender("smem", || trial(processes, Path::new("smem"), &[]))
            .run(5)?;
    }
    Ok(())
}

fn trial(processes: u64, program: &Path, arguments: &[&str]) -> Result<[f64; 1]> {
    let mut command = Command::new("unshare");
    if !nix::unistd::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    command.args(["--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", TRIAL, "sh"]);
    let answer = command.arg(processes.to_string()).arg(program).args(arguments).read()?;
    let (nanoseconds, lines) = answer.split_once(' ').unwrap_or_default();
    ensure!(lines.parse::<u64>()? >= processes, "only {lines} lines");
    Ok([nanoseconds.parse::<f64>()? / 1e6])
}
