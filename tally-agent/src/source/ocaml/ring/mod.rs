//! Reads the `PID.events` file of an OCaml 5 program: one ring of events per domain.
//!
//! The file belongs to the program, which may rewrite or shrink it at any moment. It is therefore
//! copied from, never mapped, and nothing in it is trusted.

mod domain;
mod event;
mod file;
mod names;
#[cfg(test)]
pub mod writer;

use std::sync::Arc;

pub use event::{Entry, Event, UserValue};
pub use file::{RingError, RingFile};
pub use names::{Counter, Lifecycle, Numbering, Phase};

use crate::source::cursor::{Callbacks, Cursor};
use domain::DomainRing;

/// One position in every ring of a file. Any number of readers can share the file.
pub struct Reader {
    file: Arc<RingFile>,
    cursor: Cursor<DomainRing>,
}

impl Reader {
    /// Starts at the program's first event: what has been overwritten since is reported as lost.
    pub fn new(file: Arc<RingFile>) -> Self {
        Self { file, cursor: Cursor::new([]) }
    }

    pub fn file(&self) -> &Arc<RingFile> {
        &self.file
    }

    /// Notes how far the program has written, and returns the share of the fullest ring that is
    /// unread. [`Self::read`] stops there, so a fast writer cannot hold its reader forever.
    pub fn refresh(&mut self) -> Result<f64, RingError> {
        let tails = self.file.tails()?;
        let rings = self.cursor.rings_mut();
        // After an exec, the new runtime empties the same file.
        if rings.first().map_or(Ok(false), |main| main.has_restarted(tails[0]))? {
            rings.clear();
        }
        let used = tails.iter().rposition(|&tail| tail > 0).map_or(0, |last| last + 1);
        rings.extend((rings.len()..used).map(|domain| DomainRing::new(self.file.clone(), domain)));
        let unread = rings.iter_mut().zip(tails).map(|(ring, tail)| ring.extend_to(tail)).max();
        Ok(unread.unwrap_or(0) as f64 / self.file.ring_words() as f64)
    }

    /// Passes up to `max` entries, each with its domain, to `deliver`, and returns how many.
    pub fn read(
        &mut self,
        max: Option<usize>,
        deliver: impl FnMut(usize, Entry<'_>),
    ) -> Result<usize, RingError> {
        self.cursor.read_poll(&mut Deliver(deliver), max)
    }
}

struct Deliver<F>(F);

impl<F: FnMut(usize, Entry<'_>)> Callbacks<DomainRing> for Deliver<F> {
    #[inline(always)]
    fn event(&mut self, domain: usize, entry: Entry<'_>) {
        self.0(domain, entry);
    }

    fn lost(&mut self, domain: usize, words: u64) {
        self.0(domain, Entry::Lost { words });
    }
}

#[cfg(test)]
mod tests;
