//! Many short processes, from every CPU at once.

use std::ffi::c_void;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use clap::Args;
use serde_json::json;
use tally_tests::{Usage, allowed_cpus, pin_to};

use crate::basics::{exit_now, fork};

/// A storm ends at the first of its limits.
#[derive(Args)]
pub struct Limits {
    /// How many processes to start
    #[arg(long, required_unless_present = "seconds")]
    count: Option<u64>,
    /// How long to go on
    #[arg(long)]
    seconds: Option<f64>,
    /// Start them from these CPUs only
    #[arg(long, value_delimiter = ',')]
    cpus: Vec<usize>,
}

#[derive(Args)]
pub struct Spawn {
    #[command(flatten)]
    limits: Limits,
    /// Print each child's index and wait4 figures before the summary
    #[arg(long)]
    rusage: bool,
    #[arg(last = true, default_value = "true")]
    command: Vec<String>,
}

pub fn spawn(storm: &Spawn) {
    let program = on_path(&storm.command[0]);
    storm.limits.run(|index| {
        let mut command = Command::new(&program);
        command.arg0(&storm.command[0]).args(&storm.command[1..]).arg(index.to_string());
        let usage = reap(&mut command);
        if storm.rusage {
            let mut line = usage.to_json();
            line["index"] = index.into();
            println!("{line}");
        }
    });
}

/// Every step is exactly one process; every sixth fails with 127.
pub fn mixed(limits: &Limits) {
    let program = on_path("true");
    let exec = |program: &Path| _ = Command::new(program).exec();
    limits.run(|index| {
        match index % 6 {
            0 => reap(&mut Command::new(&program)),
            1 => Usage::reap(fork(|| ())),
            2 => Usage::reap(fork(|| exec(&program))),
            3 => Usage::reap(fork(|| (0..3).for_each(|_| in_bare_thread(&|| ())))),
            4 => Usage::reap(fork(|| in_bare_thread(&|| exec(&program)))),
            _ => Usage::reap(fork(|| {
                exec(Path::new("/no/such/program"));
                exit_now(127)
            })),
        };
    });
}

pub fn vforks(limits: &Limits) {
    extern "C" fn exit_at_once(_: *mut c_void) -> i32 {
        0
    }
    limits.run(|_| {
        let mut stack = [0u128; 256];
        let (top, flags) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_VFORK);
        // SAFETY: the child uses only `stack`, and this thread sleeps until it has exited.
        let child =
            unsafe { libc::clone(exit_at_once, top.cast(), flags | libc::SIGCHLD, null_mut()) };
        assert!(child > 0, "cannot start a child");
        Usage::reap(child as u32);
    });
}

/// Runs `work` in a new thread and joins it. Unlike `std::thread`, this takes no lock that another
/// thread could have held at a fork.
fn in_bare_thread(mut work: &(dyn Fn() + Sync)) {
    extern "C" fn enter(work: *mut c_void) -> *mut c_void {
        // SAFETY: this points at the caller's `work`, which lives until the join.
        unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() };
        null_mut()
    }
    let mut thread = 0;
    // SAFETY: the thread is joined before `work` goes out of scope.
    unsafe {
        assert_eq!(libc::pthread_create(&mut thread, null(), enter, (&raw mut work).cast()), 0);
        libc::pthread_join(thread, null_mut());
    }
}

impl Limits {
    /// Calls `step` with 0, 1, 2… from one pinned thread per CPU, then prints a summary.
    fn run(&self, step: impl Fn(u64) + Sync) {
        let cpus = if self.cpus.is_empty() { allowed_cpus() } else { self.cpus.clone() };
        let (next, done, began) = (AtomicU64::new(0), AtomicU64::new(0), Instant::now());
        let work = |cpu| {
            pin_to(cpu);
            while self.seconds.is_none_or(|limit| began.elapsed().as_secs_f64() < limit) {
                let index = next.fetch_add(1, Ordering::Relaxed);
                if self.count.is_some_and(|count| index >= count) {
                    break;
                }
                step(index);
                done.fetch_add(1, Ordering::Relaxed);
            }
        };
        std::thread::scope(|scope| cpus.iter().for_each(|&cpu| _ = scope.spawn(move || work(cpu))));
        let elapsed_ns = began.elapsed().as_nanos() as u64;
        println!("{}", json!({ "processes": done.into_inner(), "elapsed_ns": elapsed_ns }));
    }
}

pub fn reap(command: &mut Command) -> Usage {
    Usage::reap(command.spawn().expect("start a child").id())
}

/// Searching once keeps failed execs out of each child's cost.
pub fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|dir| dir.join(program)).find(|p| p.is_file());
    found.unwrap_or_else(|| program.into())
}
