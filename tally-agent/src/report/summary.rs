//! The table that `tally run` prints when its command has ended.

use std::io::{self, Write};

use super::fold::{Groups, Key, Losses, Order};
use super::ocaml::totals::GcTotals;
use super::view::{Format, grid, table};
use crate::event::{Consumer, Record};
use crate::source::stream::Row;

/// Processes choose their own names, so there must be a bound.
const MAX_NAMES: usize = 10_000;
const SHOWN_NAMES: usize = 15;

/// The costliest commands among live records, in bounded memory.
pub struct Summary {
    groups: Groups,
    losses: Losses,
    gc: GcTotals,
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            groups: Groups::bounded(Key::Comm, MAX_NAMES),
            losses: Losses::default(),
            gc: GcTotals::default(),
        }
    }
}

impl Summary {
    /// Writes as much of the table as fits in `width`, with any loss stated under it.
    pub fn print(&self, out: &mut impl Write, width: usize) -> io::Result<()> {
        table::write(out, Format::Text, &self.groups, Order::Cpu, SHOWN_NAMES, width)?;
        grid::write_notes(out, self.gc.line())?;
        let overflow = format!("names past the first {MAX_NAMES} are summed as (none)");
        grid::write_notes(out, self.losses.notes().chain(self.groups.is_full().then_some(overflow)))
    }
}

impl Consumer for Summary {
    fn accept(&mut self, record: &Record) {
        let row = Row::from(record);
        self.groups.add(&row);
        self.losses.add(&row);
        self.gc.add(record);
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Body, Exit, Loss};

    fn exit(comm: &str, cpu_ns: u64, code: u8) -> Record {
        let mut exit = Exit::default();
        exit.identity.comm = comm.into();
        (exit.counters.cpu_ns, exit.counters.cpu_delta_ns) = (Some(cpu_ns), Some(cpu_ns));
        exit.outcome.exit_code = Some(code);
        Record::now(Body::Exit(exit))
    }

    fn printed(records: impl IntoIterator<Item = Record>) -> Vec<String> {
        let (mut summary, mut out) = (Summary::default(), Vec::new());
        records.into_iter().for_each(|record| summary.accept(&record));
        summary.print(&mut out, usize::MAX).unwrap();
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        String::from_utf8(out).unwrap().lines().map(squeeze).collect()
    }

    #[test]
    fn the_costliest_command_is_first_and_loss_is_stated() {
        let loss = Loss { stage: "ring".into(), what: "exit".into(), count: 7, ..Loss::default() };
        let lines = printed([
            exit("\x1b[2J", 1_000_000, 0),
            exit("cc", 1_000_000, 1),
            exit("cc", 2_000_000, 0),
            Record::now(Body::Loss(loss)),
        ]);
        let expected = [
            "cc 2 1 3.00ms 75.0% 1.00ms 2.00ms - - - - - -",
            r"\u{1b}[2J 1 0 1.00ms 25.0% 1.00ms 1.00ms - - - - - -",
            "(total) 3 1 4.00ms 100.0% - - - - - - - -",
            "lost: 7 exits (ring)",
        ];
        assert_eq!(lines[1..], expected);
    }

    #[test]
    fn a_narrow_terminal_loses_the_lesser_columns() {
        let (mut summary, mut out) = (Summary::default(), Vec::new());
        summary.accept(&exit("cc", 1_000_000, 0));
        summary.print(&mut out, 60).unwrap();
        let headings = "COMM     COUNT  FAILED     CPU   SHARE  CPU P50  PEAK\n";
        assert!(out.starts_with(headings.as_bytes()), "{}", String::from_utf8_lossy(&out));
    }

    #[test]
    fn names_past_the_bound_still_count() {
        let lines = printed((0..MAX_NAMES + 50).map(|n| exit(&n.to_string(), 1000, 0)));
        assert!(lines[1].starts_with("(none) 50 "), "{lines:?}");
        assert!(lines[lines.len() - 2].starts_with("(total) 10050 "), "{lines:?}");
    }
}
