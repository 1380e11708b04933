//! Aligned columns of text that is safe for a terminal.

use std::io::{self, Write};
use std::os::fd::AsFd;

use unicode_width::UnicodeWidthStr;

use crate::report::printable;

const GUTTER: usize = 2;

/// A column's heading, and the side that its cells keep to.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Left(&'a str),
    Right(&'a str),
}

/// Writes the headings, then the rows. `rows` is walked twice, to measure and to write.
pub fn write_grid<R: AsRef<[String]>>(
    out: &mut impl Write,
    columns: &[Column],
    rows: impl Iterator<Item = R> + Clone,
) -> io::Result<()> {
    write_grid_within(out, columns, rows, usize::MAX, &[])
}

/// How wide a table can be on this stream: any width, unless it is a terminal.
pub fn screen_width(stream: impl AsFd) -> usize {
    terminal_size::terminal_size_of(stream).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// As [`write_grid`], but leaves out the `spare` columns, in their order, until it fits.
pub fn write_grid_within<R: AsRef<[String]>>(
    out: &mut impl Write,
    columns: &[Column],
    rows: impl Iterator<Item = R> + Clone,
    max_width: usize,
    spare: &[usize],
) -> io::Result<()> {
    let headings: Vec<_> = columns
        .iter()
        .map(|(Column::Left(name) | Column::Right(name))| name.to_uppercase())
        .collect();
    let mut widths: Vec<_> = headings.iter().map(|heading| heading.width()).collect();
    for row in rows.clone() {
        for (width, cell) in widths.iter_mut().zip(row.as_ref()) {
            *width = printable(cell).width().max(*width);
        }
    }
    let full_width =
        widths.iter().map(|width| width + GUTTER).sum::<usize>().saturating_sub(GUTTER);
    let mut excess = full_width.saturating_sub(max_width);
    let mut is_shown = vec![true; columns.len()];
    for &column in spare {
        is_shown[column] = excess == 0;
        excess = excess.saturating_sub(widths[column] + GUTTER);
    }

    let mut line = String::new();
    let mut write_row = |cells: &[String]| {
        line.clear();
        let mut pending_spaces = 0;
        let cells = cells.iter().zip(columns).zip(&widths).zip(&is_shown);
        for (((cell, column), width), _) in cells.filter(|&(_, &is_shown)| is_shown) {
            let cell = printable(cell);
            let slack = width - cell.width();
            let before = if matches!(column, Column::Right(_)) { slack } else { 0 };
            line.extend(std::iter::repeat_n(' ', pending_spaces + before));
            line.push_str(&cell);
            pending_spaces = slack - before + GUTTER;
        }
        writeln!(out, "{}", line.trim_end())
    };
    write_row(&headings)?;
    rows.into_iter().try_for_each(|row| write_row(row.as_ref()))
}

/// Writes what a reader must know to trust the answer above.
pub fn write_notes(
    out: &mut impl Write,
    notes: impl IntoIterator<Item = String>,
) -> io::Result<()> {
    notes.into_iter().try_for_each(|note| writeln!(out, "{}", printable(&note)))
}
