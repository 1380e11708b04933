//! One process's ring file, with its figures for the current interval and for its whole life.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::Ended;
use crate::event::{Gc, Timestamp};
use crate::source::ocaml::gc::{Clock, Fact, Follower, Period};
use crate::source::ocaml::locate::Found;
use crate::source::ocaml::ring::{RingError, RingFile};

const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// Rings that are nearly due are polled along with one that is, to save wake-ups.
const NEARLY_DUE: Duration = Duration::from_millis(25);
/// Twice what 128 rings of the default size can hold.
const MAX_ENTRIES_PER_POLL: usize = 1 << 23;
/// The error in relating one clock to another.
const CLOCK_SLACK_NS: i64 = 100_000;
/// A process that lives much longer than this after its last event is found alive.
const LEFT_WITHIN_NS: i64 = 2_000_000_000;

pub struct Ring {
    follower: Follower,
    clock: Clock,
    /// Device and inode.
    file: (u64, u64),
    interval: Period,
    life: Period,
}

impl Ring {
    pub fn open(found: &Found, clock: Clock) -> Result<Self, RingError> {
        let follower = Follower::new(RingFile::new(found.open()?)?);
        let (interval, life) = Default::default();
        Ok(Self { follower, clock, file: identity(found), interval, life })
    }

    pub fn is_in(&self, found: &Found) -> bool {
        self.file == identity(found)
    }

    pub fn next_poll(&self) -> Instant {
        self.follower.next_poll(LONGEST_WAIT)
    }

    pub fn is_poll_near(&self, now: Instant) -> bool {
        self.next_poll() <= now + NEARLY_DUE
    }

    /// Returns whether it read all that was there.
    pub fn poll(&mut self) -> bool {
        let note = |domain, fact| {
            self.interval.add(domain, fact);
            self.life.add(domain, fact);
        };
        self.follower.poll(Some(MAX_ENTRIES_PER_POLL), |_, _, _| {}, note) < MAX_ENTRIES_PER_POLL
    }

    /// Reads for the last time.
    pub fn catch_up(&mut self) {
        if !self.poll() {
            self.miss_some();
        }
    }

    pub fn miss_some(&mut self) {
        self.life.add(0, Fact::Gap);
    }

    /// The figures since the last call.
    pub fn take_interval(&mut self) -> Gc {
        let is_whole = self.poll() && self.follower.error().is_none();
        let gc =
            std::mem::take(&mut self.interval).figures(self.follower.runtime(), Some(self.clock));
        Gc { partial: gc.partial || !is_whole, ..gc }
    }

    pub fn whole_life(&self) -> Gc {
        let runtime = self.follower.runtime();
        let gc = self.life.figures(runtime, Some(self.clock));
        Gc { partial: gc.partial || runtime.began_late, ..gc }
    }

    pub fn first_event_ns(&self) -> Option<u64> {
        Some(self.follower.runtime().logged_ns()?.start)
    }

    /// False for the ring of an earlier or a later owner of the pid.
    pub fn was_written_within(&self, life: &Range<Timestamp>) -> bool {
        self.logged().is_some_and(|logged| {
            logged.start.unix_ns >= life.start.unix_ns - CLOCK_SLACK_NS
                && logged.end.unix_ns <= life.end.unix_ns + CLOCK_SLACK_NS
        })
    }

    /// Other pid namespaces have the same pids at the same time, so it must also end with `ended`.
    pub fn was_left_by(&self, ended: &Ended) -> bool {
        let recently = ended.life.end.unix_ns - LEFT_WITHIN_NS;
        self.was_written_within(&ended.life)
            && self.logged().is_some_and(|logged| logged.end.unix_ns >= recently)
            && self.follower.runtime().pid.is_none_or(|pid| pid == i64::from(ended.own_pid))
    }

    fn logged(&self) -> Option<Range<Timestamp>> {
        let logged = self.follower.runtime().logged_ns()?;
        Some(self.clock.wall_time(logged.start)..self.clock.wall_time(logged.end))
    }
}

fn identity(found: &Found) -> (u64, u64) {
    (found.metadata.dev(), found.metadata.ino())
}
