//! `tally report`: answers from recorded streams.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZero;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;

use super::filter::FilterArgs;
use super::period::PeriodArgs;
use crate::report::fold::{Detail, Groups, Key, List, Order, Processes, Timeline, Tree};
use crate::report::units::{clock, duration};
use crate::report::view::fields::Syntax;
use crate::report::view::page::Page;
use crate::report::view::{Format, comparison, grid, list, perfetto, table, tree};
use crate::report::{Recording, Selection, is_recording, printable};

/// How many rows a terminal gets, and how much of each command.
const SCREEN_ROWS: usize = 30;
const SCREEN_COMMAND_CHARS: usize = 100;
/// Reading and folding take turns, so more threads than this would only wait.
const MAX_THREADS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings from `watch` or `run`: plain, gzip or zstd. None, or -, reads stdin
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// What to group by
    #[arg(long, value_name = "KEY", default_value = "comm", conflicts_with_all = ["tree", "list"])]
    by: Key,

    /// What to sort by [default: cpu; for --list, the newest first]
    #[arg(long, value_name = "FIGURE", conflicts_with = "tree")]
    sort: Option<Order>,

    /// Show the first N rows, or N children of each node; 0 for all [default: 30 on a terminal, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Show single processes that exited
    #[arg(long, group = "view")]
    list: bool,

    /// Show who started what, with CPU time summed up the tree
    #[arg(long, group = "view")]
    tree: bool,

    /// Show what changed since this older recording (repeatable)
    #[arg(long, value_name = "OLD", group = "view")]
    baseline: Vec<PathBuf>,

    /// Print one JSON object a line
    #[arg(long, conflicts_with = "csv")]
    json: bool,

    /// Print CSV
    #[arg(long)]
    csv: bool,

    /// Write a self-contained page with a timeline, a flame graph and the table
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write the timeline as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// How many threads parse [default: one per CPU, up to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    threads: Option<u8>,

    #[command(flatten)]
    period: PeriodArgs,

    #[command(flatten)]
    filter: FilterArgs,

    /// Keep processes that the out-of-memory killer ended
    #[arg(long)]
    oom: bool,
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
        let selection = Selection {
            filter: self.filter.filter()?,
            only_oom: self.oom,
            period: self.period.period(),
        };

        let has_timeline = self.html.is_some() || self.trace.is_some();
        let detail = if has_timeline { Detail::Selected } else { Detail::Parents };
        let mut processes = (has_timeline || self.tree).then(|| Processes::new(detail));
        let mut list = self.list.then(|| List::new(self.sort, self.limit()));
        let mut groups = Groups::new(self.by);
        let recording =
            Recording::read(&self.files, &selection, self.threads(), |row, selected| {
                processes.iter_mut().for_each(|processes| processes.add(row, selected));
                if selected {
                    groups.add(row);
                    list.iter_mut().for_each(|list| list.add(row));
                }
            })?;

        let tree = processes.as_ref().map(Tree::new);
        if has_timeline && let (Some(processes), Some(tree)) = (&processes, &tree) {
            let timeline = Timeline::new(processes, *selection.period.start());
            if let Some(path) = &self.html {
                let page = Page::new(
                    processes,
                    &timeline,
                    tree,
                    (&groups, self.order()),
                    &recording.notes,
                )?;
                self.save(path, |out| page.write(out))?;
            }
            if let Some(path) = &self.trace {
                self.save(path, |out| perfetto::write(out, &timeline))?;
            }
        }
        self.print(&groups, list, tree.filter(|_| self.tree), recording, selection)?;
        // Freeing millions of processes one by one would take longer than reading them.
        std::mem::forget(processes);
        Ok(ExitCode::SUCCESS)
    }

    fn print(
        &self,
        groups: &Groups,
        list: Option<List>,
        tree: Option<Tree>,
        mut recording: Recording,
        selection: Selection,
    ) -> Result<()> {
        let format = match (self.json, self.csv) {
            (true, _) => Format::Data(Syntax::Json),
            (_, true) => Format::Data(Syntax::Csv),
            _ => Format::Text,
        };
        let out = &mut BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let mut period =
            recording.times.zip(recording.elapsed_ns()).map(|((first, _), elapsed_ns)| {
                format!("period: {} from {}", duration(elapsed_ns), clock(first))
            });
        let mut written = if let Some(list) = list {
            let max_chars =
                if self.limit() == usize::MAX { usize::MAX } else { SCREEN_COMMAND_CHARS };
            period = None;
            list::write(
                out,
                format,
                list,
                if io::stdout().is_terminal() { max_chars } else { usize::MAX },
            )
        } else if let Some(tree) = tree {
            tree::write(out, format, &tree, self.limit())
        } else if self.baseline.is_empty() {
            table::write(out, format, groups, self.order(), self.limit())
        } else {
            let (old_groups, old) = self.read_baseline(selection)?;
            period = old.elapsed_ns().zip(recording.elapsed_ns()).map(|(old, new)| {
                let [difference, percent] = comparison::change(old, new);
                format!("elapsed: {} → {} ({difference}, {percent})", duration(old), duration(new))
            });
            recording.notes.extend(old.notes.iter().map(|note| format!("baseline {note}")));
            comparison::write(out, format, [&old_groups, groups], self.order(), self.limit())
        };

        if format == Format::Text {
            let notes = period.into_iter().chain(recording.notes.iter().cloned());
            written = written.and_then(|()| grid::write_notes(out, notes));
        }
        let written = written.and_then(|()| out.flush());
        // A reader such as `head` must not hide a loss.
        if format != Format::Text || written.is_err() {
            recording.notes.iter().for_each(|note| log::warn!("{}", printable(note)));
        }
        Ok(written?)
    }

    /// The filters apply to the older recording too, but the period does not.
    fn read_baseline(&self, selection: Selection) -> Result<(Groups, Recording)> {
        let selection = Selection { period: Selection::ALL_TIME, ..selection };
        let mut groups = Groups::new(self.by);
        let recording =
            Recording::read(&self.baseline, &selection, self.threads(), |row, selected| {
                if selected {
                    groups.add(row);
                }
            })?;
        Ok((groups, recording))
    }

    /// The file holds the recordings' arguments, so it is made no more readable than they are.
    fn save(
        &self,
        path: &Path,
        write: impl FnOnce(BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let modes = self
            .files
            .iter()
            .map(|file| file.metadata().map_or(0, |file| file.permissions().mode()));
        let mode = modes.fold(0o644, |all, mode| all & mode) | 0o600;
        let file = File::options().write(true).create(true).truncate(true).mode(mode).open(path);
        file.and_then(|file| write(BufWriter::with_capacity(256 << 10, file)))
            .with_context(|| format!("writing {}", path.display()))
    }

    fn order(&self) -> Order {
        self.sort.unwrap_or(Order::Cpu)
    }

    fn limit(&self) -> usize {
        let is_screen = io::stdout().is_terminal() && !self.json && !self.csv;
        self.top.or(is_screen.then_some(SCREEN_ROWS)).filter(|&rows| rows > 0).unwrap_or(usize::MAX)
    }

    fn threads(&self) -> usize {
        let cpus = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        self.threads.map_or_else(cpus, usize::from)
    }
}
