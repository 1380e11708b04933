//! Encoded lines that still lack their `seq`.
//!
//! Only the writer knows when a new file begins and needs a line of its own, so it numbers them.

/// Whole lines, each with a gap for its number.
#[derive(Clone, Default)]
pub struct Lines {
    bytes: Vec<u8>,
    marks: Vec<Marks>,
}

#[derive(Clone, Copy)]
struct Marks {
    start: usize,
    seq_at: usize,
    end: usize,
}

impl Lines {
    /// Adds the line that `draft` appends; it returns the offset of the gap.
    pub fn push(&mut self, draft: impl FnOnce(&mut Vec<u8>) -> usize) {
        let start = self.bytes.len();
        let seq_at = draft(&mut self.bytes);
        self.marks.push(Marks { start, seq_at, end: self.bytes.len() });
    }

    pub fn count(&self) -> usize {
        self.marks.len()
    }

    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.marks.clear();
    }

    pub fn append(&mut self, other: &Self) {
        for marks in &other.marks {
            self.push(|out| {
                let seq_at = out.len() + marks.seq_at - marks.start;
                out.extend_from_slice(&other.bytes[marks.start..marks.end]);
                seq_at
            });
        }
    }

    /// Appends one line, complete with its number, to `out`.
    pub fn stamp(&self, index: usize, seq: u64, out: &mut Vec<u8>) {
        let Marks { start, seq_at, end } = self.marks[index];
        out.extend_from_slice(&self.bytes[start..seq_at]);
        out.extend_from_slice(itoa::Buffer::new().format(seq).as_bytes());
        out.extend_from_slice(&self.bytes[seq_at..end]);
    }
}
