//! Waits for a child, and meanwhile passes it the signals that are sent to tally.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const WATCHED: [Signal; 7] = [
    Signal::SIGCHLD,
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// Signals are blocked, not handled, so that a child inherits what `nohup` or a shell ignored.
pub struct Signals {
    pending: SignalFd,
    original_mask: SigSet,
}

impl Signals {
    /// Call it before any thread starts, so that they all inherit the mask.
    pub fn block() -> io::Result<Self> {
        // SAFETY: no handler is installed. An inherited SIG_IGN would discard the child's status.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let watched = SigSet::from_iter(WATCHED);
        Ok(Self {
            original_mask: watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
            pending: SignalFd::with_flags(
                &watched,
                SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC,
            )?,
        })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mask = self.original_mask;
        // SAFETY: between fork and exec it makes one system call.
        unsafe { command.pre_exec(move || Ok(mask.thread_set_mask()?)) }.spawn()
    }

    pub async fn wait(self, mut child: Child) -> io::Result<ExitStatus> {
        // SAFETY: a `SignalFd` owns its descriptor and never changes it.
        let pending = unsafe { AsyncFd::register_with_interest(self.pending, Interest::READABLE) }?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let read = |fd: &SignalFd| fd.read_signal()?.ok_or(io::ErrorKind::WouldBlock.into());
            let received = pending.async_io(Interest::READABLE, read).await?;
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            // A terminal sends Ctrl-C to the child as well, and twice means more than once.
            let from_keyboard = received.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
            // What the child sends to its parent, or to its whole group, must not come back to it.
            let from_child = received.ssi_pid == child.id();
            if signal != Signal::SIGCHLD && !from_keyboard && !from_child {
                signal::kill(Pid::from_raw(child.id() as i32), signal)?;
            }
        }
    }
}
