//! Numbers lines and writes them, opening every new file with a heading.

use std::io;

use super::{Destination, Lines};

/// Drafts the line that opens each file but the run's first.
pub type Heading = Box<dyn Fn(&mut Vec<u8>) -> usize + Send>;

pub struct Writer {
    pub destination: Destination,
    pub heading: Option<Heading>,
    seq: u64,
    buffer: Vec<u8>,
}

impl Writer {
    pub fn new(destination: Destination) -> Self {
        Self { destination, heading: None, seq: 0, buffer: Vec::new() }
    }

    /// Writes `lines` from `next` on. After a failure, `next` is the first line not written.
    pub fn write(&mut self, lines: &Lines, next: &mut usize) -> io::Result<()> {
        let mut must_fit = false;
        loop {
            let room = self.destination.room()?;
            self.buffer.clear();
            let headings = self.stamp_heading();
            let mut count = headings;
            for index in *next..lines.count() {
                let before = self.buffer.len();
                lines.stamp(index, self.seq + count as u64, &mut self.buffer);
                if self.buffer.len() as u64 > room && !(must_fit && index == *next) {
                    self.buffer.truncate(before);
                    break;
                }
                count += 1;
            }
            if count == headings && *next < lines.count() {
                count = 0;
                self.buffer.clear();
            }

            let result = self.destination.append(&self.buffer);
            if let Err((whole, _)) = result {
                count = memchr::memchr_iter(b'\n', &self.buffer[..whole]).count();
            }
            self.seq += count as u64;
            *next += count.saturating_sub(headings);
            result.map_err(|(_, error)| error)?;
            if *next == lines.count() {
                return Ok(());
            }
            self.destination.rotate()?;
            must_fit = true;
        }
    }

    fn stamp_heading(&mut self) -> usize {
        let mut lines = Lines::default();
        if let Some(heading) = &self.heading
            && self.destination.is_fresh()
            && self.seq > 0
        {
            lines.push(heading);
            lines.stamp(0, self.seq, &mut self.buffer);
        }
        lines.count()
    }
}
