//! Turns a ring file's events into garbage-collection figures.

mod clock;
mod facts;
mod period;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use clock::Clock;
pub use facts::{Fact, Runtime};
pub use period::Period;

use super::ring::{Entry, Reader, RingError, RingFile};

/// The share of a ring that may fill between two polls, which leaves room for a burst.
const FILL_PER_POLL: f64 = 1.0 / 8.0;
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// Keeps up with one program's ring file.
pub struct Follower {
    reader: Reader,
    runtime: Runtime,
    /// What ended the reading, if anything has.
    error: Option<RingError>,
    polled_at: Instant,
    wait: Duration,
}

impl Follower {
    pub fn new(file: RingFile) -> Self {
        let (reader, runtime) = (Reader::new(Arc::new(file)), Runtime::default());
        Self { reader, runtime, error: None, polled_at: Instant::now(), wait: SHORTEST_WAIT }
    }

    /// Passes up to `max` new entries to `observe`, each with its domain, and what they amount to
    /// to `note`. Returns how many entries there were.
    pub fn poll(
        &mut self,
        max: Option<usize>,
        mut observe: impl FnMut(usize, &Entry, &Runtime),
        mut note: impl FnMut(usize, Fact),
    ) -> usize {
        let since_last = std::mem::replace(&mut self.polled_at, Instant::now()).elapsed();
        if self.error.is_some() {
            self.wait = Duration::MAX;
            return 0;
        }
        let mut entries = 0;
        let outcome = self.reader.refresh().and_then(|filled| {
            self.wait = since_last.mul_f64((FILL_PER_POLL / filled).min(2.0)).max(SHORTEST_WAIT);
            // Inlined, an entry stays in registers, which takes a third off the cost of an event.
            self.reader.read(
                max,
                #[inline(always)]
                |domain, entry| {
                    entries += 1;
                    self.runtime.interpret(domain, &entry, |fact| note(domain, fact));
                    observe(domain, &entry, &self.runtime);
                },
            )
        });
        if let Err(error) = outcome {
            self.error = Some(error);
            note(0, Fact::Gap);
        }
        entries
    }

    /// When to poll again so as to lose nothing at the program's present rate.
    pub fn next_poll(&self, longest_wait: Duration) -> Instant {
        self.polled_at + self.wait.min(longest_wait)
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub fn file(&self) -> &Arc<RingFile> {
        self.reader.file()
    }

    pub fn error(&self) -> Option<&RingError> {
        self.error.as_ref()
    }
}

#[cfg(test)]
mod tests;
