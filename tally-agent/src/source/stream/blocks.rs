//! Cuts a stream into blocks of whole lines, and a block into rows.

use std::io::{self, ErrorKind, Read};

use bumpalo::Bump;

use super::flaw::MAX_LINE_BYTES;
use super::{Flaw, Kind, Parser, Row};

/// Small enough to stay in a core's cache between reading and parsing.
const READ_BYTES: usize = 512 << 10;
/// Something that goes this far without a newline, such as `/dev/zero`, may never have one.
const HOPELESS_BYTES: usize = 1 << 30;
/// Holds a read after the longest start of a line.
pub const BUFFER_BYTES: usize = MAX_LINE_BYTES + 1 + READ_BYTES;

pub struct Blocks<R> {
    input: R,
    /// Wait for full blocks, which share out evenly among threads, rather than for one line.
    even: bool,
    /// The start of the line that the last block stopped before.
    carry: Vec<u8>,
    /// The rest of an overlong line is being dropped.
    skipping: bool,
    ended: bool,
    /// A compressed stream stopped before its trailer.
    pub cut_short: bool,
}

impl<R: Read> Blocks<R> {
    pub fn new(input: R, even: bool) -> Self {
        Self { input, even, carry: Vec::new(), skipping: false, ended: false, cut_short: false }
    }

    /// Reads lines into `buffer`. Returns their length, 0 at the end.
    ///
    /// Of an overlong line, only enough is given to show that it is one.
    pub fn next(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = self.carry.len();
        buffer[..filled].copy_from_slice(&self.carry);
        self.carry.clear();
        let mut skipped = 0;
        while !self.ended {
            if filled > MAX_LINE_BYTES {
                self.skipping = true;
                break;
            }
            let mut fresh = self.read(&mut buffer[filled..][..READ_BYTES])?;
            if self.skipping {
                skipped += fresh;
                if skipped > HOPELESS_BYTES {
                    self.ended = true;
                    return Err(io::Error::other(
                        "not a tally recording: a line is over 1 GiB long",
                    ));
                }
                let Some(end) = memchr::memchr(b'\n', &buffer[..fresh]) else { continue };
                buffer.copy_within(end + 1..fresh, 0);
                (fresh, self.skipping) = (fresh - end - 1, false);
            }
            let end = memchr::memrchr(b'\n', &buffer[filled..][..fresh]).map(|at| filled + at + 1);
            filled += fresh;
            if let Some(end) = end {
                self.carry.extend_from_slice(&buffer[end..filled]);
                return Ok(end);
            }
        }
        Ok(filled)
    }

    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let (mut filled, wanted) = (0, if self.even { space.len() } else { 1 });
        while filled < wanted && !self.ended {
            match self.input.read(&mut space[filled..]) {
                Ok(count) => (filled, self.ended) = (filled + count, count == 0),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    (self.cut_short, self.ended) = (true, true);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

/// What the lines of one block hold.
#[derive(Default)]
pub struct Block<'a> {
    pub rows: Vec<Row<'a>>,
    pub lines: u64,
    pub bad_lines: u64,
    /// Its number within the block, from 1, and its flaw.
    pub first_bad: Option<(u64, Flaw)>,
}

impl<'a> Block<'a> {
    pub fn parse(bytes: &'a [u8], parser: &mut Parser, arena: &'a Bump) -> Self {
        let mut block = Self { rows: Vec::with_capacity(bytes.len() / 512), ..Self::default() };
        if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
            block.add_lines(text, parser, arena);
            return block;
        }
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            match str::from_utf8(line) {
                Ok(text) => block.add_lines(text, parser, arena),
                Err(error) => {
                    block.lines += 1;
                    let is_torn = error.error_len().is_none();
                    block.refuse(line.len(), if is_torn { Flaw::CutShort } else { Flaw::NotUtf8 });
                }
            }
        }
        block
    }

    fn add_lines(&mut self, mut text: &'a str, parser: &mut Parser, arena: &'a Bump) {
        while !text.is_empty() {
            self.lines += 1;
            // `cat` of several files leaves byte-order marks in the middle.
            if !text.as_bytes().starts_with(b"{") {
                text = text.trim_start_matches('\u{feff}');
            }
            let row = self.rows.push_mut(Row::new(Kind::Other));
            let length = match parser.parse(text, arena, row) {
                Ok(()) => row.line.len(),
                Err(flaw) => {
                    self.rows.pop();
                    let line = text.split('\n').next().unwrap_or_default();
                    if line.len() > MAX_LINE_BYTES || !line.trim_ascii().is_empty() {
                        self.refuse(line.len(), flaw);
                    }
                    line.len()
                }
            };
            text = text.get(length + 1..).unwrap_or_default();
        }
    }

    fn refuse(&mut self, length: usize, flaw: Flaw) {
        self.bad_lines += 1;
        let flaw = if length > MAX_LINE_BYTES { Flaw::TooLong } else { flaw };
        self.first_bad.get_or_insert((self.lines, flaw));
    }
}
