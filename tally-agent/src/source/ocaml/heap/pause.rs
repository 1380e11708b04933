//! Holds every thread of a process still. If tally dies, the kernel lets them go on, which it
//! would not do after SIGSTOP.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::sys::ptrace;
use nix::unistd::Pid;
use procfs::process::Process;

const POLL: Duration = Duration::from_micros(20);

/// The process runs again when this is dropped, by the thread that made it.
pub struct Pause {
    /// Each thread, with the signal that it was about to take when it stopped, or 0.
    threads: BTreeMap<i32, i32>,
}

impl Pause {
    pub fn begin(pid: i32, deadline: Instant) -> Result<Self> {
        let process = Process::new(pid)?;
        let mut pause = Self { threads: BTreeMap::new() };
        // A thread that is still running can start another.
        loop {
            let mut seized = Vec::new();
            for task in process.tasks()?.flatten() {
                if pause.threads.contains_key(&task.tid) {
                    continue;
                }
                let tid = Pid::from_raw(task.tid);
                let has_ended = || task.stat().map_or(true, |stat| matches!(stat.state, 'Z' | 'X'));
                match ptrace::seize(tid, ptrace::Options::empty()) {
                    Ok(()) => seized.push(task.tid),
                    Err(_) if has_ended() => continue,
                    Err(error) => Err(error).with_context(|| {
                        format!(
                            "cannot pause process {pid}: it needs ptrace rights and no debugger"
                        )
                    })?,
                }
                pause.threads.insert(task.tid, 0);
                ptrace::interrupt(tid).ok();
            }
            if seized.is_empty() {
                return Ok(pause);
            }
            for tid in seized {
                pause.threads.insert(tid, wait_for_stop(tid, deadline)?);
            }
        }
    }
}

/// Returns the signal that the thread must still be given. nix cannot name real-time signals.
fn wait_for_stop(tid: i32, deadline: Instant) -> Result<i32> {
    loop {
        if Instant::now() > deadline {
            bail!("thread {tid} did not stop within --max-pause");
        }
        let mut status = 0;
        // SAFETY: `status` is a valid place for the kernel to write to.
        let waited = unsafe { libc::waitpid(tid, &mut status, libc::WNOHANG | libc::__WALL) };
        match Errno::result(waited) {
            Ok(0) => thread::sleep(POLL),
            Ok(_) if libc::WIFSTOPPED(status) && status >> 16 == 0 => {
                return Ok(libc::WSTOPSIG(status));
            }
            Ok(_) | Err(Errno::ECHILD) => return Ok(0),
            Err(error) => return Err(error.into()),
        }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        for (&tid, &signal) in &self.threads {
            // SAFETY: this request reads and writes none of our memory.
            unsafe { libc::ptrace(libc::PTRACE_DETACH, tid, ptr::null::<u8>(), signal as usize) };
        }
    }
}
