//! Development tasks: `cargo xtask --help`.

mod arch;
mod bench;
mod build;
mod dist;
mod ebpf;
mod lint;
mod rig;
mod shell;
mod soak;
mod test;
mod tools;
mod vm;

use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;

/// Builds, tests and measures tally
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the probes' object file, which is committed
    Ebpf(ebpf::Args),
    /// Check formatting and clippy's lints, and that the probes' object is current
    Lint,
    /// Install what the tests need, and run them in guests and on this host
    Test(test::Args),
    /// Run the live tests, or a shell command, on other kernels in QEMU
    Vm(vm::Args),
    /// Make the tarball and the Debian package
    Dist(dist::Args),
    /// Measure tally beside its peers
    Bench(bench::Args),
    /// Check the totals and memory over a million processes, with stalls
    Soak(soak::Args),
}

impl Task {
    fn run(self) -> Result<()> {
        match self {
            Task::Ebpf(args) => ebpf::run(&args),
            Task::Lint => lint::run(),
            Task::Test(args) => test::run(&args),
            Task::Vm(args) => vm::run(&args),
            Task::Dist(args) => dist::run(&args),
            Task::Bench(args) => bench::run(&args),
            Task::Soak(args) => soak::run(&args),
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
