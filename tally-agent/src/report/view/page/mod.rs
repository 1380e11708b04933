//! One self-contained page: a timeline, CPUs in use, a flame graph and the table.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;

use super::{table, tree};
use crate::report::fold::{Groups, Order, Processes, Timeline, Tree};
use crate::report::printable;
use crate::report::units::{clock, counted, duration};

/// Browsers refuse a string much over 512 MiB, and the data is one.
const MAX_BYTES: usize = 400 << 20;
const MAX_PROCESSES: usize = 2_000_000;
const TABLE_ROWS: usize = 500;

const MARKUP: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("flame.js"),
    include_str!("table.js"),
    include_str!("main.js"),
);

/// All that the page's script is given. Text in `bars` and `flame` is a place in `strings`.
#[derive(Serialize)]
pub struct Page<'a> {
    title: String,
    facts: Vec<String>,
    notes: Vec<String>,
    length: u64,
    lanes: u32,
    step: u64,
    cpus: &'a [f64],
    /// In the order of `BAR` in common.js.
    bars: Vec<[Option<u64>; 15]>,
    /// Depth, name, count, own and total CPU time, each node before its children.
    flame: Vec<[u64; 5]>,
    strings: IndexSet<std::borrow::Cow<'a, str>, RandomState>,
    headings: Vec<String>,
    table: Vec<table::Line>,
}

impl<'a> Page<'a> {
    pub fn new(
        processes: &'a Processes,
        timeline: &'a Timeline,
        tree: &'a Tree,
        (groups, order): (&Groups, Order),
        notes: &[String],
    ) -> Result<Self> {
        let narrow = "narrow it with --since, --until or a filter, or use --trace";
        let count = timeline.bars.len();
        ensure!(
            count <= MAX_PROCESSES,
            "a page holds {MAX_PROCESSES} processes, not {count}: {narrow}"
        );

        let mut strings = IndexSet::default();
        let mut text = |text: &'a str| strings.insert_full(printable(text)).0 as u64;
        let bars = timeline.bars.iter().map(|bar| {
            let (process, details) = (bar.process, bar.details);
            let parent = process.parent.map(|parent| &processes.list()[parent as usize]);
            [
                Some(bar.time_ns.start),
                Some(bar.time_ns.end - bar.time_ns.start),
                Some(bar.lane.into()),
                Some(text(&process.comm)),
                Some(text(&details.command)),
                Some(process.cpu_ns),
                Some(process.failed),
                details.status.as_deref().map(&mut text),
                details.pid,
                details.user.as_deref().map(&mut text),
                Some(text(&process.host)),
                parent.map(|parent| text(&parent.comm)),
                details.peak_rss_bytes,
                details.faults,
                details.io_bytes,
            ]
        });
        let bars = bars.collect();

        let mut flame = Vec::new();
        tree::walk(tree, usize::MAX, &mut |path, node| {
            flame.extend(node.map(|node| {
                [
                    path.len() as u64 - 1,
                    text(node.name),
                    node.count,
                    node.own_cpu_ns,
                    node.total_cpu_ns,
                ]
            }));
        });
        let bytes: usize = strings.iter().map(|text| text.len()).sum::<usize>() + 100 * count;
        ensure!(bytes <= MAX_BYTES, "the page would be over {} MiB: {narrow}", MAX_BYTES >> 20);

        let total = groups.total();
        let cpu_ns = total.cpu_ns.unwrap_or(0);
        Ok(Self {
            title: clock(timeline.origin),
            facts: vec![
                format!("{} elapsed", duration(timeline.length_ns)),
                format!("{} CPU", duration(cpu_ns)),
                format!("{:.2} CPUs on average", cpu_ns as f64 / timeline.length_ns as f64),
                counted(total.count, "exit"),
                format!("{} failed", total.failed),
            ],
            notes: notes.iter().map(|note| printable(note).into()).collect(),
            length: timeline.length_ns,
            lanes: timeline.lanes,
            step: timeline.step_ns,
            cpus: &timeline.cpus,
            bars,
            flame,
            strings,
            headings: [groups.key.name()]
                .into_iter()
                .chain(table::FIGURES.map(String::from))
                .collect(),
            table: table::lines(groups, order, TABLE_ROWS),
        })
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let markup = MARKUP.replacen("/*style*/", STYLE, 1).replacen("/*script*/", SCRIPT, 1);
        let (before, after) =
            markup.split_once("/*data*/").expect("the markup has a place for data");
        out.write_all(before.as_bytes())?;
        self.serialize(&mut serde_json::Serializer::with_formatter(&mut out, NoMarkup))?;
        out.write_all(after.as_bytes())?;
        out.flush()
    }
}

/// Without `<`, no text can end the element that holds the data, or open a comment in it.
struct NoMarkup;

impl serde_json::ser::Formatter for NoMarkup {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}
