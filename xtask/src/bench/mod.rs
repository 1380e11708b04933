//! Benchmarks, one file per area. Each compares contenders within one run.

mod agent;
mod comparison;
mod ocaml;
mod report;
mod snapshot;
mod taskstats;

pub use comparison::{Comparison, seconds};

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use std::path::{Path, PathBuf};

/// A benchmark is given the `tally` binary to measure.
type Benchmark = fn(&Path) -> Result<()>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("report", report::plain),
    ("compressed", report::compressed),
    ("gc", ocaml::gc),
    ("heap", ocaml::heap),
    ("snapshot", snapshot::run),
    ("taskstats", taskstats::run),
    ("peers", agent::peers::run),
    ("hooks", agent::hooks::run),
    ("build", agent::build::run),
    ("replay", agent::replay::run),
    ("latency", agent::resting::latency),
    ("idle", agent::resting::idle),
    ("memory", agent::resting::memory),
    ("shapes", agent::shapes::run),
];

#[derive(clap::Args)]
pub struct Args {
    /// The benchmarks to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.iter().map(|(name, _)| name)))]
    names: Vec<String>,
    /// Measure this binary instead of building one
    #[arg(long, value_name = "FILE")]
    tally: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let tally = match &args.tally {
        Some(path) => std::path::absolute(path)?,
        None => crate::build::release()?,
    };
    let is_wanted = |name| args.names.is_empty() || args.names.iter().any(|wanted| wanted == name);
    BENCHMARKS
        .iter()
        .filter(|(name, _)| is_wanted(*name))
        .try_for_each(|(_, benchmark)| benchmark(&tally))
}
