//! Real processes with known behaviour, for tests and benchmarks.
//!
//! Each behaviour reports in JSON lines on stdout. One that waits prints a line when it is ready,
//! and goes on at the next line of stdin, or at its end.

mod basics;
mod memory;
mod scheduling;
mod storm;

use clap::Parser;

/// Real processes with known behaviour, for tests and benchmarks
#[derive(Parser)]
enum Behaviour {
    /// Start a command over and over from every CPU, with its index as a last argument
    Spawn(storm::Spawn),
    /// Mix forks, threads, execs and failed execs on every CPU
    Mixed(storm::Limits),
    /// Start and join threads, one after another
    ThreadChurn { threads: u64 },
    /// Pass a byte back and forth between two processes on one CPU
    PingPong { rounds: u64 },
    /// Fork idle children, and wait
    Sleepers { count: u64 },
    /// Use this much CPU time
    Burn { milliseconds: u64 },
    /// Take first-touch page faults and do nothing else
    Faults { count: usize },
    /// Fill pages, then fork a child that writes to each
    WriteAfterFork { pages: usize },
    /// Fill memory, and wait
    Hold { mebibytes: usize },
}

fn main() -> anyhow::Result<()> {
    match Behaviour::parse() {
        Behaviour::Spawn(spawn) => storm::spawn(&spawn),
        Behaviour::Mixed(limits) => storm::mixed(&limits),
        Behaviour::ThreadChurn { threads } => scheduling::thread_churn(threads),
        Behaviour::PingPong { rounds } => scheduling::ping_pong(rounds)?,
        Behaviour::Sleepers { count } => scheduling::sleepers(count),
        Behaviour::Burn { milliseconds } => basics::burn(milliseconds),
        Behaviour::Faults { count } => memory::faults(count),
        Behaviour::WriteAfterFork { pages } => memory::write_after_fork(pages),
        Behaviour::Hold { mebibytes } => memory::hold(mebibytes),
    }
    Ok(())
}
