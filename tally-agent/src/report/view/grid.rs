//! Aligned columns of text that is safe for a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::report::printable;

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
    let mut line = String::new();
    let mut write_row = |cells: &[String]| {
        line.clear();
        let mut pending_spaces = 0;
        for ((cell, column), width) in cells.iter().zip(columns).zip(&widths) {
            let cell = printable(cell);
            let slack = width - cell.width();
            let before = if matches!(column, Column::Right(_)) { slack } else { 0 };
            line.extend(std::iter::repeat_n(' ', pending_spaces + before));
            line.push_str(&cell);
            pending_spaces = slack - before + 2;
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
