//! Development tasks: `cargo xtask --help`.

pub mod bench;
pub mod build;
mod ebpf;
pub mod shell;
pub mod tools;

use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;

/// Builds, tests and measures tally
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the probes' object file, which is committed
    Ebpf(ebpf::Args),
    /// Measure tally beside its peers
    Bench(bench::Args),
}

impl Task {
    fn run(self) -> Result<()> {
        match self {
            Task::Ebpf(args) => ebpf::run(&args),
            Task::Bench(args) => bench::run(&args),
        }
    }
}

fn main() -> ExitCode {
    match Task::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Says that a check cannot be made here. In CI that is a failure.
fn skip(reason: &str) -> Result<()> {
    anyhow::ensure!(std::env::var_os("CI").is_none_or(|ci| ci != "true"), "{reason}");
    eprintln!("xtask: skipped: {reason}");
    Ok(())
}
