//! Parses a stream on several threads, which take turns to hand over their rows in order.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};
use bumpalo::Bump;

use super::blocks::{BUFFER_BYTES, Block, Blocks};
use super::turns::Turns;
use super::{Flaw, Parser, Row};

/// A stream that starts with this many lines and no record is in another format.
const FOREIGN_LINES: u64 = 1000;

/// What could not be read of one stream.
#[derive(Clone, Copy, Default)]
pub struct Damage {
    pub bad_lines: u64,
    /// Its number, from 1, and its flaw.
    pub first_bad: Option<(u64, Flaw)>,
    /// A compressed stream stopped before its trailer.
    pub cut_short: bool,
    pub is_empty: bool,
}

/// Gives `fold` each block's rows in order, each with the answer of `select`, which runs in parallel.
///
/// One thread gives each line as soon as it has come; more wait for full blocks.
pub fn read(
    input: impl Read + Send,
    threads: usize,
    select: impl Fn(&Row) -> bool + Sync,
    fold: impl FnMut(&[Row], &[bool], &Damage) + Send,
) -> Result<Damage> {
    let tickets = AtomicU64::new(0);
    let source = Turns::new(Blocks::new(input, threads > 1));
    let sink = Turns::new((Progress::default(), fold));
    let work = || {
        let (mut buffer, mut parser, mut arena) =
            (vec![0; BUFFER_BYTES], Parser::default(), Bump::new());
        loop {
            arena.reset();
            let ticket = tickets.fetch_add(1, Ordering::Relaxed);
            let length = source.take(ticket, |blocks| blocks.next(&mut buffer));
            let block = length.map(|length| Block::parse(&buffer[..length], &mut parser, &arena));
            let selected: Vec<_> =
                block.iter().flat_map(|block| &block.rows).map(&select).collect();
            let folded = sink.take(ticket, |(progress, fold)| {
                progress
                    .admit(block)
                    .inspect(|block| fold(&block.rows, &selected, &progress.damage))
            });
            if folded.is_none() {
                return;
            }
        }
    };
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(work)));
        work();
    });
    sink.into_inner().0.finish(source.into_inner().cut_short)
}

#[derive(Default)]
struct Progress {
    lines: u64,
    has_rows: bool,
    has_records: bool,
    damage: Damage,
    error: Option<io::Error>,
    ended: bool,
}

impl Progress {
    /// Counts a block's lines, and gives it back unless reading is over.
    fn admit<'a>(&mut self, block: io::Result<Block<'a>>) -> Option<Block<'a>> {
        if self.ended {
            return None;
        }
        let block = block.map_err(|error| self.error = Some(error)).unwrap_or_default();
        let first_bad = block.first_bad.map(|(line, flaw)| (self.lines + line, flaw));
        self.damage.first_bad = self.damage.first_bad.or(first_bad);
        self.damage.bad_lines += block.bad_lines;
        self.lines += block.lines;
        self.has_records = self.has_records || block.rows.iter().any(Row::is_tallys);
        self.has_rows |= !block.rows.is_empty();
        self.ended = block.lines == 0 || (self.lines >= FOREIGN_LINES && self.foreign().is_some());
        (!self.ended).then_some(block)
    }

    /// Why the stream so far seems to be in another format, if it does.
    fn foreign(&self) -> Option<String> {
        match self.damage.first_bad {
            _ if self.has_records => None,
            _ if self.has_rows => Some("no line has a `type` of tally's".into()),
            // A file that has only just been opened may hold no more than a torn line.
            Some((_, Flaw::CutShort)) if self.damage.bad_lines == 1 => None,
            first_bad => first_bad.map(|(line, flaw)| format!("line {line}: {flaw}")),
        }
    }

    fn finish(self, cut_short: bool) -> Result<Damage> {
        match (self.foreign(), self.error) {
            (_, Some(error)) => Err(error.into()),
            (Some(cause), _) => bail!(
                "not a tally recording, which has one JSON record a line in tally's own format \
                 ({cause})"
            ),
            _ => Ok(Damage { cut_short, is_empty: !self.has_rows, ..self.damage }),
        }
    }
}
