//! Encodes records into batches for the sink, and keeps the account of them.

use std::io;

use super::ledger::Ledger;
use super::sum;
use crate::encode::Encoder;
use crate::event::{Body, Record, Start, Stop};
use crate::sink::{BATCH_BYTES, Destination, Lines, Queue};

pub struct Outbox {
    pub queue: Queue<Ledger>,
    /// Of the lines sent so far.
    pub total: Stop,
    encoder: Encoder,
    batch: Lines,
    in_batch: Ledger,
    /// The queue's size when it was last looked at; it can only have shrunk since.
    backlog_bytes: usize,
    limit_bytes: usize,
}

impl Outbox {
    pub fn new(destination: Destination, encoder: Encoder, limit_bytes: usize) -> io::Result<Self> {
        let (total, batch, in_batch, backlog_bytes) = Default::default();
        let queue = Queue::spawn(destination)?;
        Ok(Self { queue, total, encoder, batch, in_batch, backlog_bytes, limit_bytes })
    }

    pub fn has_room(&mut self) -> bool {
        if self.backlog_bytes >= self.limit_bytes {
            self.look();
        }
        self.backlog_bytes < self.limit_bytes
    }

    /// Adds a line, whether or not there is room.
    pub fn push(&mut self, record: &Record) {
        self.batch.push(|out| self.encoder.draft(record, out));
        self.in_batch.enter(record);
        if self.batch.size_bytes() >= BATCH_BYTES {
            self.send();
        }
    }

    /// Has every later file open with a copy of `start`.
    pub fn continue_with(&self, start: &Start) {
        let encoder = self.encoder.clone();
        let body = Body::Start(Start { continued: true, ..start.clone() });
        self.queue.set_heading(Box::new(move |out| encoder.draft(&Record::now(body.clone()), out)));
    }

    pub fn send(&mut self) {
        if self.batch.count() > 0 {
            sum::combine_stops(&mut self.total, &self.in_batch.exits, u64::saturating_add);
            self.queue.send(&mut self.batch, std::mem::take(&mut self.in_batch));
        }
        self.look();
    }

    /// Drops the lines that the writer has not begun, and says what they held.
    pub fn take_back(&mut self) -> Ledger {
        let unwritten = self.queue.take_back();
        sum::combine_stops(&mut self.total, &unwritten.exits, u64::saturating_sub);
        unwritten
    }

    fn look(&mut self) {
        self.backlog_bytes = self.queue.status().map_or(usize::MAX, |status| status.backlog_bytes);
    }
}
