//! Unusual ways to start, and to be the parent of, a process.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::{Args, ValueEnum};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::ptrace;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getppid};
use serde_json::json;
use tally_tests::{Usage, wait_until};

use crate::basics::{exit_now, fork, ready};

#[derive(Args)]
pub struct Start {
    /// Create it in this cgroup, whose cpu.stat then holds its whole life
    #[arg(long)]
    cgroup: Option<PathBuf>,
    /// Give it this pid
    #[arg(long)]
    pid: Option<u32>,
    /// Make it the first process of a new pid namespace
    #[arg(long)]
    pid_namespace: bool,
    /// What its parent does about its end
    #[arg(long, default_value = "reaps")]
    parent: Parent,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Parent {
    Reaps,
    NeverReaps,
    IgnoresSigchld,
}

/// Reports the child's pid: with its `wait4` figures if it is reaped, or else at once, and waits.
pub fn start(start: &Start) -> anyhow::Result<()> {
    if start.pid_namespace {
        unshare(CloneFlags::CLONE_NEWPID)?;
    }
    if start.parent == Parent::IgnoresSigchld {
        // SAFETY: no handler is installed.
        unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    }
    let child = clone_and_exec(start.cgroup.as_deref(), start.pid, &start.command)?;
    match start.parent {
        Parent::Reaps => println!("{}", Usage::reap(child).to_json()),
        _ => ready(json!({ "pid": child })),
    }
    Ok(())
}

pub fn boot_clock_ahead(seconds: u64, argv: &[String]) -> io::Result<()> {
    let time = CloneFlags::from_bits_retain(libc::CLONE_NEWTIME);
    unshare(time)?;
    fs::write("/proc/self/timens_offsets", format!("boottime {seconds} 0"))?;
    // `unshare` moves only later children into the namespace.
    setns(File::open("/proc/self/ns/time_for_children")?, time)?;
    Err(Command::new(&argv[0]).args(&argv[1..]).exec())
}

/// Each round makes the cgroup `parent/INDEX`, runs `true INDEX` in it, and removes it.
pub fn cgroup_churn(parent: &Path, rounds: u64) -> io::Result<()> {
    for index in (0..rounds).map(|index| index.to_string()) {
        let cgroup = parent.join(&index);
        fs::create_dir(&cgroup)?;
        Usage::reap(clone_and_exec(Some(&cgroup), None, &["true".into(), index])?);
        wait_until("the cgroup can be removed", || fs::remove_dir(&cgroup).is_ok());
    }
    Ok(())
}

fn clone_and_exec(cgroup: Option<&Path>, pid: Option<u32>, argv: &[String]) -> io::Result<u32> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let cgroup = cgroup.map(File::open).transpose()?;
    // SAFETY: `clone_args` holds only integers.
    let mut args: libc::clone_args = unsafe { std::mem::zeroed() };
    args.exit_signal = libc::SIGCHLD as u64;
    if let Some(cgroup) = &cgroup {
        (args.flags, args.cgroup) = (CLONE_INTO_CGROUP, cgroup.as_raw_fd() as u64);
    }
    if let Some(pid) = &pid {
        (args.set_tid, args.set_tid_size) = (std::ptr::from_ref(pid) as u64, 1);
    }
    // SAFETY: this is a fork of a process with one thread, and the child only execs.
    match unsafe { libc::syscall(libc::SYS_clone3, &args, size_of_val(&args)) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => {
            let _ = Command::new(&argv[0]).args(&argv[1..]).exec();
            exit_now(127)
        }
        child => Ok(child as u32),
    }
}

/// Reports the `pid` and the true `ppid` of three children whose parent is easy to mistake.
pub fn odd_children() -> io::Result<()> {
    let me = std::process::id();
    let report = |how: &str, pid: u32, ppid: u32| {
        println!("{}", json!({ "how": how, "pid": pid, "ppid": ppid }));
    };

    let from_worker = std::thread::spawn(|| {
        nix::sys::prctl::set_name(c"worker").unwrap();
        Usage::reap(fork(|| ())).pid
    });
    report("forked by a worker thread", from_worker.join().unwrap(), me);

    let traced = fork(nix::unistd::pause);
    let tracer = fork(|| {
        let traced = Pid::from_raw(traced as i32);
        ptrace::seize(traced, ptrace::Options::empty()).unwrap();
        kill(traced, Signal::SIGKILL).unwrap();
        waitpid(traced, None).unwrap();
    });
    assert!(Usage::reap(tracer).status.success());
    report("traced by a sibling", Usage::reap(traced).pid, me);

    let (mut all_ended, _held_by_each) = io::pipe()?;
    Usage::reap(fork(|| {
        let parent = Pid::this();
        let orphan = fork(|| wait_until("it is an orphan", || getppid() != parent));
        report("orphaned", orphan, std::process::id());
    }));
    drop(_held_by_each);
    all_ended.read(&mut [0]).map(drop)
}

/// Reports that it is ready, then exits with the number of the first signal that it gets.
pub fn catch_signal() -> nix::Result<()> {
    SigSet::all().thread_block()?;
    println!("{}", json!({ "pid": std::process::id() }));
    exit_now(SigSet::all().wait()? as i32)
}
