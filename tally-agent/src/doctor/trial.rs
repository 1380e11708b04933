//! Traces one short process, and compares its record with what `wait4` says of it.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use crate::event::{Body, Consumer, Exit, Record, Text};
use crate::model::argv::ArgvPolicy;
use crate::pipeline::{self, Agent, Settings};
use crate::probe::{self, Tree};

const ARGV: [&str; 2] = ["tally", "--version"];
/// `wait4` can return before the last context switch, and would then miss some CPU time.
const LAST_SWITCH: Duration = Duration::from_millis(50);

pub struct Trial {
    pub unavailable: BTreeMap<Text, Text>,
    pub agreement: String,
}

pub fn run() -> Result<Trial> {
    let agent = Agent::attach(Settings {
        probes: probe::Settings { tree: Tree::Children, ..probe::Settings::default() },
        argv_policy: ArgvPolicy::default(),
        sample_interval: Duration::MAX,
    })?;
    let (mut seen, mut waited) = (Seen::default(), Err(io::ErrorKind::Interrupted.into()));
    pipeline::runtime()?.block_on(agent.run(&mut seen, async { waited = run_self() }))?;
    let (pid, usage) = waited.context("cannot run a process")?;

    let [Exit { identity, counters, outcome, .. }] = &seen.exits[..] else {
        anyhow::bail!("one process gave {} exit records", seen.exits.len());
    };
    let argv = identity.argv.as_deref().unwrap_or_default();
    ensure!(identity.pid == pid && argv == ARGV, "the record names another process: {identity:?}");
    ensure!(outcome.exit_code == Some(0), "the record has the wrong outcome: {outcome:?}");
    let faults = counters.minor_faults.unwrap_or_default();
    ensure!(
        faults == usage.ru_minflt as u64,
        "{faults} faults, but wait4 says {}",
        usage.ru_minflt
    );
    let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    let (ours, theirs) = (
        counters.cpu_ns.unwrap_or_default() / 1000,
        micros(usage.ru_utime) + micros(usage.ru_stime),
    );
    let comparison =
        format!("{ours} µs of CPU and {faults} faults; wait4 says {theirs} µs and {faults}");
    // wait4 cuts each of its two times to microseconds.
    ensure!(ours.abs_diff(theirs) <= 2 + theirs / 100, "{comparison}");
    Ok(Trial { unavailable: seen.unavailable, agreement: comparison })
}

/// tally itself is the one program that is sure to be there.
fn run_self() -> io::Result<(u32, libc::rusage)> {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new("/proc/self/exe");
    let pid = command.arg0(ARGV[0]).arg(ARGV[1]).stdout(Stdio::null()).spawn()?.id();
    waitid(Id::Pid(Pid::from_raw(pid as i32)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    std::thread::sleep(LAST_SWITCH);
    // SAFETY: `rusage` is plain integers, and the call writes only to it.
    let (reaped, usage) = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::wait4(pid as i32, std::ptr::null_mut(), 0, &mut usage), usage)
    };
    if reaped < 0 { Err(io::Error::last_os_error()) } else { Ok((pid, usage)) }
}

#[derive(Default)]
struct Seen {
    unavailable: BTreeMap<Text, Text>,
    exits: Vec<Exit>,
}

impl Consumer for Seen {
    fn accept(&mut self, record: &Record) {
        match &record.body {
            Body::Start(start) => self.unavailable = start.unavailable.clone(),
            Body::Exit(exit) => self.exits.push(exit.clone()),
            _ => {}
        }
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
