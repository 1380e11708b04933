//! The reading of one program's ring file, from opening it to its summary.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use procfs::process::Process;

use super::Outputs;
use crate::report::ocaml::events::Namer;
use crate::report::ocaml::gc::GcFold;
use crate::source::ocaml::gc::{Clock, Follower, Runtime};
use crate::source::ocaml::locate::{self, Found};
use crate::source::ocaml::ring::{Entry, RingError, RingFile};
use crate::source::proc::Proc;

/// The longest that a ring goes unread.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How far a file's modification time may lie outside the times of its events.
const MTIME_SLACK_SECONDS: i64 = 2;

pub struct Session {
    pid: Option<u32>,
    origin: Origin,
    follower: Follower,
    fold: GcFold,
    namer: Namer,
    events: u64,
}

enum Origin {
    File {
        modified_unix_seconds: i64,
    },
    /// `process` is `None` if it had ended before it was found.
    Live {
        process: Option<Process>,
        clock: Clock,
        alive_until_ns: Option<u64>,
    },
}

impl Session {
    pub fn of_file(path: &Path) -> Result<Self> {
        let open = || {
            let found = Found::named(path)?;
            let origin = Origin::File { modified_unix_seconds: found.metadata.mtime() };
            Self::new(&found, locate::pid_of(path), origin)
        };
        open().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn of_process(pid: u32) -> Result<Self> {
        let owner = Proc::default().owner(pid).ok().with_context(|| format!("no process {pid}"))?;
        let failure = || format!("cannot read the ring of process {pid}");
        let found = Found::mapped_by(pid, owner.own_pid);
        let found = found.with_context(failure)?.with_context(|| {
            format!(
                "process {pid} has no ring: it must be an OCaml 5 program, started with \
                 OCAML_RUNTIME_EVENTS_START=1"
            )
        })?;
        Self::live(&found, pid).with_context(failure)
    }

    pub fn live(found: &Found, pid: u32) -> Result<Self, RingError> {
        let (process, clock) = (Process::new(pid as i32).ok(), Clock::of_process(pid));
        Self::new(found, Some(pid), Origin::Live { process, clock, alive_until_ns: None })
    }

    fn new(found: &Found, pid: Option<u32>, origin: Origin) -> Result<Self, RingError> {
        let follower = Follower::new(RingFile::new(found.open()?)?);
        let namer = Namer::new(pid, follower.file().clone());
        Ok(Self { pid, origin, follower, fold: GcFold::default(), namer, events: 0 })
    }

    /// Reads what is new, and returns when to do so again.
    pub fn poll(&mut self, outputs: &mut Outputs) -> Instant {
        let (wants_events, mut losses) = (outputs.wants_events(), 0);
        let observe = |domain, entry: &Entry, runtime: &Runtime| {
            losses += u64::from(matches!(entry, Entry::Lost { .. }));
            if wants_events {
                self.namer.add(domain, entry, runtime.numbering, |line| outputs.event(line));
            }
        };
        let entries = self.follower.poll(None, observe, |domain, fact| self.fold.add(domain, fact));
        self.events += entries as u64 - losses;
        if self.namer.has_waited_too_long() {
            self.namer.release(None, |line| outputs.event(line));
        }
        self.follower.next_poll(POLL_INTERVAL)
    }

    /// Whether the ring has nothing more to give. A program that is killed never says so.
    pub fn is_over(&self) -> bool {
        self.follower.runtime().has_stopped || self.follower.error().is_some()
    }

    pub fn check_alive(&mut self) -> bool {
        let Origin::Live { process: Some(process), clock, alive_until_ns } = &mut self.origin
        else {
            return false;
        };
        let is_alive = process.is_alive();
        if is_alive {
            *alive_until_ns = Some(clock.now_ns());
        }
        is_alive
    }

    /// Reads the rest, and writes the summary.
    pub fn finish(mut self, outputs: &mut Outputs) -> Result<()> {
        self.poll(outputs);
        let runtime = self.follower.runtime();
        self.namer.release(runtime.numbering, |line| outputs.event(line));
        if let Some(error) = self.follower.error() {
            let whose = self.pid.map(|pid| format!("pid {pid}: ")).unwrap_or_default();
            log::warn!("{whose}{error}, so the result is partial");
        }
        let (clock, alive_until_ns) = match self.origin {
            Origin::Live { clock, alive_until_ns, .. } => (Some(clock), alive_until_ns),
            Origin::File { modified_unix_seconds } => {
                (clock_of(runtime, modified_unix_seconds), None)
            }
        };
        let alive_until_ns = alive_until_ns.filter(|_| !runtime.has_stopped);
        let summary = self.fold.summary(self.pid, self.events, runtime, clock, alive_until_ns);
        Ok(outputs.summary(&summary)?)
    }
}

/// This boot's clock, if it agrees with the file on when the events happened.
fn clock_of(runtime: &Runtime, modified_unix_seconds: i64) -> Option<Clock> {
    let (clock, logged) = (Clock::default(), runtime.logged_ns()?);
    let [first, last] =
        [logged.start, logged.end].map(|ns| clock.wall_time(ns).unix_ns / 1_000_000_000);
    let written = first - MTIME_SLACK_SECONDS..=last + MTIME_SLACK_SECONDS;
    written.contains(&modified_unix_seconds).then_some(clock)
}
