//! Real processes with known behaviour, for tests and benchmarks.
//!
//! Each behaviour reports in JSON lines on stdout. One that waits prints a line when it is ready,
//! and goes on at the next line of stdin, or at its end.

mod basics;
mod disguise;
mod family;
mod footprint;
mod memory;
mod scheduling;
mod storm;
mod threads;

use std::ffi::OsString;
use std::path::PathBuf;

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
    /// Start threads, and end them once all are alive
    ThreadCrowd { threads: usize },
    /// Start processes that exit at once, as fast as the machine can
    Vforks(storm::Limits),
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
    /// Fill memory in one of several ways, keep it a while, and free it
    Fill {
        how: footprint::Filling,
        mebibytes: usize,
        #[arg(default_value_t = 0)]
        hold_ms: u64,
    },
    /// Fault on every page of a file
    TouchFile { path: PathBuf },
    /// Fault on new pages of the heap
    TouchHeap { pages: usize },
    /// Fault on new pages of the stack
    TouchStack { pages: usize },
    /// Start `true` while holding much memory
    LargeParent { mebibytes: usize },
    /// Hold private pages and pages shared with one child, and wait
    Share,
    /// Become large, and time its own mmap calls
    MmapPauses { mebibytes: usize },
    /// Use CPU time, then write a file
    BurnAndWrite { milliseconds: u64, mebibytes: usize, path: PathBuf },
    /// End the main thread; a renamed worker waits, uses CPU time and exits 7
    LeaderExitsFirst { milliseconds: u64 },
    /// Use CPU time and wait; then a second thread execs `sh -c 'exit 5'`
    ThreadExecs { milliseconds: u64 },
    /// Fork processes whose 17 threads all end at once
    BarrierExits { processes: u64 },
    /// Have io_uring start threads
    IoUring,
    /// Start one command in an unusual way
    Start(family::Start),
    /// Exec a command in a time namespace whose boot clock is ahead
    BootClockAhead {
        seconds: u64,
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Fork from a worker thread, have a child traced, and orphan another
    OddChildren,
    /// Run `true` in cgroups that are removed at once
    CgroupChurn { parent: PathBuf, rounds: u64 },
    /// Exit with the number of the first signal to arrive
    CatchSignal,
    /// Take this name, and wait
    Rename { name: OsString, ignored: Vec<OsString> },
    /// Overwrite its arguments, and wait
    Retitle {
        /// Overwrite their last NUL too
        #[arg(long)]
        overrun: bool,
    },
    /// Exec a copy of itself from a memfd named `in-memory`
    ExecMemfd,
}

fn main() -> anyhow::Result<()> {
    match Behaviour::parse() {
        Behaviour::Spawn(spawn) => storm::spawn(&spawn),
        Behaviour::Mixed(limits) => storm::mixed(&limits),
        Behaviour::ThreadChurn { threads } => scheduling::thread_churn(threads),
        Behaviour::ThreadCrowd { threads } => scheduling::thread_crowd(threads),
        Behaviour::Vforks(limits) => storm::vforks(&limits),
        Behaviour::PingPong { rounds } => scheduling::ping_pong(rounds)?,
        Behaviour::Sleepers { count } => scheduling::sleepers(count),
        Behaviour::Burn { milliseconds } => basics::burn(milliseconds),
        Behaviour::Faults { count } => memory::faults(count),
        Behaviour::WriteAfterFork { pages } => memory::write_after_fork(pages),
        Behaviour::Hold { mebibytes } => memory::hold(mebibytes),
        Behaviour::Fill { how, mebibytes, hold_ms } => footprint::fill(how, mebibytes, hold_ms)?,
        Behaviour::TouchFile { path } => memory::touch_file(&path)?,
        Behaviour::TouchHeap { pages } => memory::touch_heap(pages),
        Behaviour::TouchStack { pages } => memory::touch_stack(pages),
        Behaviour::LargeParent { mebibytes } => footprint::large_parent(mebibytes),
        Behaviour::Share => footprint::share()?,
        Behaviour::MmapPauses { mebibytes } => footprint::mmap_pauses(mebibytes)?,
        Behaviour::BurnAndWrite { milliseconds, mebibytes, path } => {
            basics::burn(milliseconds);
            std::fs::write(path, vec![0; mebibytes << 20])?;
        }
        Behaviour::LeaderExitsFirst { milliseconds } => threads::leader_exits_first(milliseconds),
        Behaviour::ThreadExecs { milliseconds } => threads::thread_execs(milliseconds),
        Behaviour::BarrierExits { processes } => threads::barrier_exits(processes),
        Behaviour::IoUring => threads::io_uring(),
        Behaviour::Start(start) => family::start(&start)?,
        Behaviour::BootClockAhead { seconds, command } => {
            family::boot_clock_ahead(seconds, &command)?
        }
        Behaviour::OddChildren => family::odd_children()?,
        Behaviour::CgroupChurn { parent, rounds } => family::cgroup_churn(&parent, rounds)?,
        Behaviour::CatchSignal => family::catch_signal()?,
        Behaviour::Rename { name, .. } => disguise::rename(name)?,
        Behaviour::Retitle { overrun } => disguise::retitle(overrun)?,
        Behaviour::ExecMemfd => disguise::exec_memfd()?,
    }
    Ok(())
}
