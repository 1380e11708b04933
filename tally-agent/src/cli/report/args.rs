//! The flags of `tally report`, and what follows from them.

use std::io::{self, IsTerminal};
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;

use super::period::PeriodArgs;
use crate::cli::filter::FilterArgs;
use crate::report::Selection;
use crate::report::fold::{Key, Order};
use crate::report::view::Format;
use crate::report::view::fields::Syntax;

/// How many rows a terminal gets, and how much of each command.
const SCREEN_ROWS: usize = 30;
const SCREEN_COMMAND_CHARS: usize = 100;
/// Reading and folding take turns, so more threads than this would only wait.
const MAX_THREADS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings from `watch` or `run`: plain, gzip or zstd. None, or -, reads stdin
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,

    /// What to group by
    #[arg(long, value_name = "KEY", default_value = "comm", conflicts_with_all = ["tree", "list"])]
    pub(super) by: Key,

    /// What to sort by [default: cpu; for --list, the newest first]
    #[arg(long, value_name = "FIGURE", conflicts_with = "tree")]
    pub(super) sort: Option<Order>,

    /// Show the first N rows, or N children of each node; 0 for all [default: 30 on a terminal, else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Show single processes that exited
    #[arg(long, group = "view")]
    pub(super) list: bool,

    /// Show who started what, with CPU time summed up the tree
    #[arg(long, group = "view")]
    pub(super) tree: bool,

    /// Show what changed since this older recording (repeatable)
    #[arg(long, value_name = "OLD", group = "view")]
    pub(super) baseline: Vec<PathBuf>,

    /// Print one JSON object a line
    #[arg(long, conflicts_with = "csv")]
    json: bool,

    /// Print CSV
    #[arg(long)]
    csv: bool,

    /// Write a self-contained page with a timeline, a flame graph and the table
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,

    /// Write the timeline as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,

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
    pub(super) fn selection(&self) -> Result<Selection> {
        Ok(Selection {
            filter: self.filter.filter()?,
            only_oom: self.oom,
            period: self.period.period(),
        })
    }

    pub(super) fn format(&self) -> Format {
        match (self.json, self.csv) {
            (true, _) => Format::Data(Syntax::Json),
            (_, true) => Format::Data(Syntax::Csv),
            _ => Format::Text,
        }
    }

    pub(super) fn order(&self) -> Order {
        self.sort.unwrap_or(Order::Cpu)
    }

    pub(super) fn max_rows(&self) -> usize {
        let rows = self.top.or(self.is_for_screen().then_some(SCREEN_ROWS));
        rows.filter(|&rows| rows > 0).unwrap_or(usize::MAX)
    }

    pub(super) fn max_command_chars(&self) -> usize {
        if self.is_for_screen() { SCREEN_COMMAND_CHARS } else { usize::MAX }
    }

    pub(super) fn threads(&self) -> usize {
        let cpus = || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
        self.threads.map_or_else(cpus, usize::from)
    }

    fn is_for_screen(&self) -> bool {
        self.format() == Format::Text && io::stdout().is_terminal()
    }
}
