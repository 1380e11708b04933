//! `tally report`: answers from recorded streams.

mod args;
mod period;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;

use crate::report::fold::{Detail, Groups, List, Processes, Timeline, Tree};
use crate::report::units::{clock, duration};
use crate::report::view::page::Page;
use crate::report::view::{Format, comparison, grid, list, perfetto, table, tree};
use crate::report::{Recording, Selection, is_recording, printable};
pub use args::Args;

/// What was kept of some files.
struct Folds {
    recording: Recording,
    groups: Groups,
    list: Option<List>,
    /// Freeing millions of processes one by one would take longer than reading them.
    processes: ManuallyDrop<Option<Processes>>,
}

impl Args {
    pub fn run(mut self) -> Result<ExitCode> {
        if self.files.is_empty() {
            if io::stdin().is_terminal() {
                let message = "name a recording, or pipe one to stdin\n";
                clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
            }
            self.files.push("-".into());
        }
        for path in self.html.iter().chain(&self.trace) {
            let is_recording = is_recording(path).unwrap_or(false);
            ensure!(!is_recording, "{} is a recording, and would be overwritten", path.display());
        }

        let selection = self.selection()?;
        let has_timeline = self.html.is_some() || self.trace.is_some();
        let detail =
            has_timeline.then_some(Detail::Selected).or(self.tree.then_some(Detail::Parents));
        let folds = self.read(&self.files, &selection, detail)?;
        if has_timeline && let Some(processes) = &*folds.processes {
            self.save_timeline(
                &Timeline::new(processes, *selection.period.start()),
                processes,
                &folds,
            )?;
        }
        // The filters apply to the older recording too, but the period does not.
        let selection = Selection { period: Selection::ALL_TIME, ..selection };
        let baseline =
            (!self.baseline.is_empty()).then(|| self.read(&self.baseline, &selection, None));
        self.print(folds, baseline.transpose()?)?;
        Ok(ExitCode::SUCCESS)
    }

    fn read(
        &self,
        files: &[PathBuf],
        selection: &Selection,
        detail: Option<Detail>,
    ) -> Result<Folds> {
        let mut groups = Groups::new(self.by);
        let mut list = self.list.then(|| List::new(self.sort, self.max_rows()));
        let mut processes = ManuallyDrop::new(detail.map(Processes::new));
        let recording = Recording::read(files, selection, self.threads(), |row, selected| {
            processes.iter_mut().for_each(|processes| processes.add(row, selected));
            if selected {
                groups.add(row);
                list.iter_mut().for_each(|list| list.add(row));
            }
        })?;
        Ok(Folds { recording, groups, list, processes })
    }

    fn print(&self, folds: Folds, baseline: Option<Folds>) -> io::Result<()> {
        let Folds { recording, groups, list, processes } = folds;
        let old_notes = baseline.iter().flat_map(|old| &old.recording.notes);
        let mut notes = recording.notes.clone();
        notes.extend(old_notes.map(|note| format!("baseline {note}")));
        let period =
            period(&recording, baseline.as_ref().map(|old| &old.recording)).filter(|_| !self.list);

        let out = &mut BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let (format, order, rows) = (self.format(), self.order(), self.max_rows());
        let width = grid::screen_width(io::stdout());
        let mut written = match (list, &*processes, baseline) {
            (Some(list), ..) => list::write(out, format, list, self.max_command_chars()),
            (_, Some(processes), _) if self.tree => {
                tree::write(out, format, &Tree::new(processes), rows)
            }
            (.., Some(old)) => {
                comparison::write(out, format, [&old.groups, &groups], order, rows, width)
            }
            _ => table::write(out, format, &groups, order, rows, width),
        };
        if format == Format::Text {
            written = written
                .and_then(|()| grid::write_notes(out, period.into_iter().chain(notes.clone())));
        }
        written = written.and_then(|()| out.flush());
        // A reader such as `head` must not hide a loss.
        if format != Format::Text || written.is_err() {
            notes.iter().for_each(|note| log::warn!("{}", printable(note)));
        }
        written
    }

    fn save_timeline(
        &self,
        timeline: &Timeline,
        processes: &Processes,
        folds: &Folds,
    ) -> Result<()> {
        if let Some(path) = &self.html {
            let (tree, table) = (Tree::new(processes), (&folds.groups, self.order()));
            let page = Page::new(processes, timeline, &tree, table, &folds.recording.notes)?;
            self.save(path, |out| page.write(out))?;
        }
        self.trace.iter().try_for_each(|path| self.save(path, |out| perfetto::write(out, timeline)))
    }

    /// The file holds the recordings' arguments, so it is made no more readable than they are.
    fn save(
        &self,
        path: &Path,
        write: impl FnOnce(BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let modes = self.files.iter().map(|file| file.metadata().map_or(0, |file| file.mode()));
        let mode = modes.fold(0o644, |all, mode| all & mode) | 0o600;
        let file = File::options().write(true).create(true).truncate(true).mode(mode).open(path);
        file.and_then(|file| write(BufWriter::with_capacity(256 << 10, file)))
            .with_context(|| format!("writing {}", path.display()))
    }
}

/// The line that says how long the recording lasted.
fn period(recording: &Recording, baseline: Option<&Recording>) -> Option<String> {
    let ((first, _), elapsed_ns) = (recording.times?, recording.elapsed_ns()?);
    let Some(old_ns) = baseline.and_then(Recording::elapsed_ns) else {
        return Some(format!("period: {} from {}", duration(elapsed_ns), clock(first)));
    };
    let [difference, percent] = comparison::change(old_ns, elapsed_ns);
    Some(format!(
        "elapsed: {} → {} ({difference}, {percent})",
        duration(old_ns),
        duration(elapsed_ns)
    ))
}
