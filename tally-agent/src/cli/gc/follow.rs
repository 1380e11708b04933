//! Keeps reading the rings of live programs.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::OsString;
use std::fs;
use std::pin::pin;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep_until;

use super::session::POLL_INTERVAL;
use super::{Outputs, Session};
use crate::cli::run::shell_status;
use crate::launch::Signals;
use crate::source::ocaml::locate::{self, Found};
use crate::source::ocaml::ring::RingError;
use crate::source::ocaml::scratch::Scratch;

/// A ring whose pid is not alive may be written from another pid namespace, so it is read until the
/// command ends, unless there are this many.
const MAX_LINGERING: usize = 256;

/// Follows one process until it ends, the time is up, or tally is told to stop.
#[tokio::main(flavor = "current_thread")]
pub async fn process(
    mut session: Session,
    duration: Option<Duration>,
    outputs: &mut Outputs,
) -> Result<()> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let began = Instant::now();
    let is_in_time = || duration.is_none_or(|duration| began.elapsed() < duration);
    while session.check_alive() && !session.is_over() && is_in_time() {
        let next_poll = session.poll(outputs);
        outputs.flush()?;
        tokio::select! {
            () = sleep_until(next_poll.into()) => {}
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        }
    }
    session.finish(outputs)
}

/// Runs a command with rings turned on, and returns its status as a shell would.
#[tokio::main(flavor = "current_thread")]
pub async fn command(command: &[OsString], outputs: &mut Outputs) -> Result<ExitCode> {
    let signals = Signals::block()?;
    let mut tree = Tree { scratch: Scratch::create()?, sessions: BTreeMap::new(), found: 0 };
    // Orphans become tally's children, which is how it knows whether any outlive the command.
    nix::sys::prctl::set_child_subreaper(true)?;
    let (name, mut launch) = (command[0].display(), Command::new(&command[0]));
    launch.args(&command[1..]).envs(tree.scratch.environment());
    let child = signals.spawn(&mut launch).with_context(|| format!("cannot run {name}"))?;
    let (pid, mut ending) = (Pid::from_raw(child.id() as i32), pin!(signals.wait(child)));

    // A failure to write must not take the directory from under the command.
    let mut outcome = Ok(Instant::now());
    let status = loop {
        let next_poll = outcome.as_ref().map_or(Instant::now() + POLL_INTERVAL, |&next| next);
        let status = tokio::select! {
            status = &mut ending => Some(status?),
            () = sleep_until(next_poll.into()) => None,
        };
        reap_orphans(pid);
        outcome = outcome.and_then(|_| tree.poll(outputs));
        if let Some(status) = status {
            break status;
        }
    };
    if reap_orphans(pid) {
        tree.scratch.leave();
    }
    outcome?;
    tree.sessions.into_values().flatten().try_for_each(|session| session.finish(outputs))?;
    ensure!(tree.found > 0, "{name} wrote no ring: it ran no OCaml 5 program");
    Ok(ExitCode::from(shell_status(status)))
}

/// Collects the children that have ended, other than the command. Returns whether any are left.
fn reap_orphans(command: Pid) -> bool {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    loop {
        match waitid(Id::All, peek).map(|status| status.pid()) {
            Ok(Some(orphan)) if orphan != command => drop(waitpid(orphan, None)),
            other => return other != Err(Errno::ECHILD),
        }
    }
}

/// The rings in a command's directory, by pid. `None` stands for one that cannot be read.
struct Tree {
    scratch: Scratch,
    sessions: BTreeMap<u32, Option<Session>>,
    found: usize,
}

impl Tree {
    /// Opens new rings, reads all, and removes those that have ended. Returns when to poll again.
    fn poll(&mut self, outputs: &mut Outputs) -> Result<Instant> {
        let mut next_poll = Instant::now() + POLL_INTERVAL;
        for entry in fs::read_dir(self.scratch.path())? {
            let path = entry?.path();
            let Some(pid) = locate::pid_of(&path) else { continue };
            if let Entry::Vacant(slot) = self.sessions.entry(pid) {
                let found = Found::at(&path).map_err(RingError::Io);
                let session = match found.and_then(|found| Session::live(&found, pid)) {
                    Err(RingError::Blank) => continue,
                    session => session.inspect_err(|error| log::warn!("pid {pid}: {error}")).ok(),
                };
                slot.insert(session);
                self.found += 1;
            }
            let is_crowded = self.sessions.len() > MAX_LINGERING;
            let Some(Some(session)) = self.sessions.get_mut(&pid) else { continue };
            next_poll = next_poll.min(session.poll(outputs));
            let is_gone = !session.check_alive();
            if (session.is_over() || is_gone && is_crowded)
                && let Some(session) = self.sessions.remove(&pid).flatten()
            {
                fs::remove_file(path)?;
                session.finish(outputs)?;
            }
        }
        outputs.flush()?;
        Ok(next_poll)
    }
}
