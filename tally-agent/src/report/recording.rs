//! Reads files into a fold, and keeps what must be said about them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Selection;
use super::fold::{Losses, Runs};
use super::units::counted;
use crate::event::Timestamp;
use crate::source::stream::{self, Damage, Row};

/// Less than this is read before anyone could see a progress bar.
const PROGRESS_BYTES: u64 = 32 << 20;

/// What is known of some files as a whole.
#[derive(Default)]
pub struct Recording {
    /// The first and last time within the selected period.
    pub times: Option<(Timestamp, Timestamp)>,
    /// Every reason to doubt an answer: loss, gaps, bad lines.
    pub notes: Vec<String>,
}

impl Recording {
    /// Gives `fold` each row once, and whether it is selected. The path `-` is stdin.
    pub fn read(
        paths: &[PathBuf],
        selection: &Selection,
        threads: usize,
        mut fold: impl FnMut(&Row, bool) + Send,
    ) -> Result<Self> {
        let (mut recording, mut runs, mut losses) =
            (Self::default(), Runs::default(), Losses::default());
        let mut timeless = 0;
        let mut take = |rows: &[Row], selected: &[bool], _: &Damage| {
            for (row, &selected) in rows.iter().zip(selected).filter(|(row, _)| runs.admit(row)) {
                if selection.is_in_period(row) {
                    losses.add(row);
                    recording.times = super::fold::widened(recording.times, row.time);
                } else if row.time.is_none() {
                    timeless += 1;
                }
                match (!selected).then(|| selection.part_of(row)).flatten() {
                    Some(part) => fold(&part, true),
                    None => fold(row, selected),
                }
            }
        };

        let progress = progress_bar(paths);
        let mut damage_notes = Vec::new();
        for path in paths {
            let name = if path == "-" { "stdin".into() } else { path.display().to_string() };
            let mut read = || {
                let text = stream::decode(progress.wrap_read(open(path)?))?;
                stream::read(text, threads, |row| selection.selects(row), &mut take)
            };
            damage_notes.extend(read().with_context(|| name.clone())?.notes(&name));
        }

        recording
            .notes
            .extend(losses.notes().chain(runs.notes(&selection.period)).chain(damage_notes));
        if timeless > 0 {
            recording.notes.push(format!("left out: {} with no time", counted(timeless, "record")));
        }
        Ok(recording)
    }

    pub fn elapsed_ns(&self) -> Option<u64> {
        self.times.map(|(first, last)| last.unix_ns.abs_diff(first.unix_ns))
    }
}

/// Whether a regular file starts with tally's records. It is an error if it is in another format.
pub fn is_recording(path: &Path) -> Result<bool> {
    let mut found = false;
    if path.metadata()?.is_file() {
        let look = |rows: &[Row], _: &[bool], _: &Damage| {
            found |= rows.iter().any(Row::is_tallys);
        };
        stream::read(stream::decode(File::open(path)?)?.take(64 << 10), 1, |_| false, look)?;
    }
    Ok(found)
}

impl Damage {
    pub fn notes(self, name: &str) -> impl Iterator<Item = String> + use<> {
        let bad = self.first_bad.map(|(line, flaw)| {
            format!("skipped: {}, first {name}:{line}: {flaw}", counted(self.bad_lines, "bad line"))
        });
        let cut = self
            .cut_short
            .then(|| format!("cut short: {name} ends before its compressed data does"));
        bad.into_iter()
            .chain(cut)
            .chain(self.is_empty.then(|| format!("empty: {name} has no records")))
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// It draws only on a terminal.
fn progress_bar(paths: &[PathBuf]) -> ProgressBar {
    let bytes = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
    if bytes < PROGRESS_BYTES {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
    let style = style.expect("the template is valid");
    ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}
