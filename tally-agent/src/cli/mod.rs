//! The command line: one file of arguments and wiring per command.

mod completions;
mod config;
mod doctor;
pub mod filter;
mod gc;
mod heap;
mod ocaml;
pub mod output;
pub mod privacy;
mod report;
mod run;
mod schema;
mod snapshot;
mod taskstats;
mod top;
pub mod trace;
mod watch;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use log::LevelFilter;

/// Exact process accounting for Linux: one record for every process, however short its life
#[derive(Parser)]
#[command(name = "tally", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print diagnostics, the probes' included, to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Stream one record for every process that exits
    Watch(watch::Args),
    /// Run a command, and account for every process that it starts
    Run(run::Args),
    /// Answer from recordings: a table, a tree, a list or a timeline (needs no root)
    Report(report::Args),
    /// Show what uses the CPUs now, processes that have already exited included
    Top(top::Args),
    /// Check that tally works on this host, and say what its records will lack
    Doctor,
    /// Print a sample of live processes, from /proc (needs no root)
    Snapshot(snapshot::Args),
    /// Print the kernel's taskstats as JSON lines, from a dump or live
    #[command(subcommand)]
    Taskstats(taskstats::Command),
    /// Show what an OCaml 5 program's garbage collector did
    Gc(gc::GcArgs),
    /// Size the values that a live OCaml 5 program holds
    Heap(heap::HeapArgs),
    /// Print the JSON Schema of the records
    Schema,
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Make manual pages or a config file
    #[command(subcommand)]
    Generate(completions::Generate),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Watch(args) => args.run(),
            Self::Run(args) => Ok(args.run()),
            Self::Report(args) => args.run(),
            Self::Top(args) => args.run(),
            Self::Doctor => doctor::run(),
            Self::Schema => schema::run(),
            Self::Completions(args) => args.run(),
            Self::Generate(what) => what.run(),
            Self::Snapshot(args) => args.run(),
            Self::Taskstats(command) => command.run(),
            Self::Gc(args) => args.run(),
            Self::Heap(args) => args.run(),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    crate::source::users::keep_to_built_in_name_services();
    let cli = config::arguments(Cli::command).map(Cli::parse_from);
    start_logging(cli.as_ref().is_ok_and(|cli| cli.verbose));
    cli.and_then(|cli| cli.command.run()).unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        log::error!("{error:#}");
        ExitCode::FAILURE
    })
}

fn start_logging(verbose: bool) {
    use std::io::Write;
    env_logger::Builder::new()
        .filter_level(LevelFilter::Off)
        .filter_module("tally", if verbose { LevelFilter::Debug } else { LevelFilter::Warn })
        .format(|out, record| writeln!(out, "tally: {}", record.args()))
        .init();
}

/// A reader that has seen enough, such as `head`, is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        let kind = kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind());
        kind == Some(ErrorKind::BrokenPipe)
    })
}
