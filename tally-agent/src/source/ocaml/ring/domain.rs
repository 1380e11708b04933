//! One domain's ring. Its writer never waits, so every copy is checked after it is made.

use std::sync::Arc;

use super::event::{self, Entry};
use super::file::{RingError, RingFile};
use crate::source::cursor::{Progress, Ring};

/// Holds the longest item, whose length has ten bits.
const COPY_WORDS: usize = 1024;

/// Positions count words since the program began; they wrap only as offsets into the file.
pub struct DomainRing {
    file: Arc<RingFile>,
    domain: usize,
    position: u64,
    tail: u64,
    /// The position and value of the last timestamp read.
    last_timestamp: Option<(u64, u64)>,
}

impl DomainRing {
    pub fn new(file: Arc<RingFile>, domain: usize) -> Self {
        Self { file, domain, position: 0, tail: 0, last_timestamp: None }
    }

    /// Whether the ring, now at `tail`, was begun anew. It may since have passed its old tail.
    pub fn has_restarted(&self, tail: u64) -> Result<bool, RingError> {
        let Some((position, time_ns)) = self.last_timestamp.filter(|_| tail >= self.tail) else {
            return Ok(tail < self.tail);
        };
        let mut word = [0];
        self.file.words(self.domain, position % self.file.ring_words(), &mut word)?;
        Ok(word != [time_ns] && self.file.head(self.domain)? < position)
    }

    /// Lets reading go on to `tail`, and returns how many words that leaves unread.
    pub fn extend_to(&mut self, tail: u64) -> u64 {
        self.tail = tail;
        tail.saturating_sub(self.position)
    }

    fn corrupt(&self) -> RingError {
        RingError::Corrupt { domain: self.domain, position: self.position }
    }
}

impl Ring for DomainRing {
    type Event<'a> = Entry<'a>;
    type Error = RingError;

    /// A loss is delivered as an entry, in its place: spans must not be paired across it.
    fn read(&mut self, max: usize, mut deliver: impl FnMut(Entry)) -> Result<Progress, RingError> {
        let mut delivered = 0;
        while delivered < max && self.position < self.tail {
            let ring_words = self.file.ring_words();
            let offset = self.position % ring_words;
            // Items never wrap, and the tail is at the end of one.
            let whole_items = (self.tail - self.position).min(ring_words - offset);
            let mut buffer = [0; COPY_WORDS];
            let copy = &mut buffer[..whole_items.min(COPY_WORDS as u64) as usize];
            self.file.words(self.domain, offset, copy)?;

            let head = self.file.head(self.domain)?;
            if self.tail.saturating_sub(head) > ring_words {
                return Err(self.corrupt());
            }
            let overwritten = head.saturating_sub(self.position);
            if overwritten > 0 {
                self.position = head;
                delivered += 1;
                deliver(Entry::Lost { words: overwritten });
            }

            let start = self.position;
            let mut rest = copy.get(overwritten as usize..).unwrap_or_default();
            while delivered < max
                && let Some(&header) = rest.first()
            {
                let length = event::length(header);
                let Some((item, after)) = rest.split_at_checked(length) else {
                    if overwritten == 0 && self.position == start {
                        return Err(self.corrupt());
                    }
                    break;
                };
                if !event::is_padding(header) {
                    deliver(event::decode(item).ok_or_else(|| self.corrupt())?);
                    self.last_timestamp = Some((self.position + 1, item[1]));
                    delivered += 1;
                }
                self.position += length as u64;
                rest = after;
            }
        }
        Ok(Progress { delivered, lost: 0 })
    }
}
