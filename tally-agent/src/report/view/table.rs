//! The table of groups.

use std::io::{self, Write};

use serde::Serialize;

use super::Format;
use super::fields::{self, Fields, fields};
use super::grid::{Column, write_grid_within};
use crate::report::fold::{Group, Groups, Name, Order, Totals};
use crate::report::text::{printable, shortened};
use crate::report::units::{duration, or_absent, share, size};
use crate::source::stream::Number;

/// The headings of the columns that follow the name.
pub const FIGURES: [&str; 12] = [
    "count", "failed", "cpu", "share", "cpu p50", "p99", "wall p50", "p99", "peak", "faults",
    "read", "write",
];
/// What a narrow terminal does without: faults, both p99s, read, write and both p50s.
const SPARE: [usize; 7] = [10, 8, 6, 11, 12, 7, 5];

/// One row of the table.
#[derive(Serialize)]
pub struct Line {
    cells: Vec<String>,
    /// What the page sorts a group by, for each figure. The sums at the bottom have none.
    values: Option<[Option<u64>; FIGURES.len()]>,
}

/// Writes the first `limit` groups. People also get one row for the rest, and the total.
pub fn write(
    out: &mut impl Write,
    format: Format,
    groups: &Groups,
    order: Order,
    limit: usize,
    width: usize,
) -> io::Result<()> {
    let key = groups.key.name();
    let Format::Data(syntax) = format else {
        let columns = [&[Column::Left(&key)][..], &FIGURES.map(Column::Right)].concat();
        let lines = lines(groups, order, limit);
        return write_grid_within(
            out,
            &columns,
            lines.iter().map(|line| &line.cells),
            width,
            &SPARE,
        );
    };
    let row = |(name, group): (Name, &Group)| [fields![&key => name], figures(group)].concat();
    let rows = groups.sorted(order).into_iter().take(limit).map(row);
    fields::write(out, syntax, row((None, &Group::default())), rows)
}

pub fn lines(groups: &Groups, order: Order, limit: usize) -> Vec<Line> {
    let sorted = groups.sorted(order);
    let (shown, rest) = sorted.split_at(limit.min(sorted.len()));
    let total = groups.total();
    let whole = total.cpu_ns.unwrap_or(0);
    let sum = |name, totals| Line {
        values: None,
        ..line(name, &Group { totals, ..Group::default() }, whole)
    };

    let mut lines: Vec<_> =
        shown.iter().map(|&(name, group)| line(label(name), group, whole)).collect();
    if !rest.is_empty() {
        let totals: Totals = rest.iter().map(|(_, group)| &group.totals).sum();
        lines.push(sum(format!("({} more)", rest.len()), totals));
    }
    lines.push(sum("(total)".into(), total));
    lines
}

/// A group's name, as tables show it.
pub fn label(name: Name) -> String {
    printable(&shortened(name.unwrap_or("(none)"), 72)).into_owned()
}

/// All that is known of a group, for programs.
pub fn figures(Group { totals, cpu_ns, wall_ns }: &Group) -> Fields {
    let mut figures = fields![
        "count" => totals.count,
        "failed" => totals.failed,
        "oom_kills" => totals.oom_kills,
        "cpu_ns" => totals.cpu_ns,
        "cpu_p50_ns" => cpu_ns.percentile(50),
        "cpu_p99_ns" => cpu_ns.percentile(99),
        "wall_p50_ns" => wall_ns.percentile(50),
        "wall_p99_ns" => wall_ns.percentile(99),
        "peak_rss_bytes" => totals.peak_rss_bytes,
    ];
    figures.extend(Number::SUMMED.iter().map(|field| {
        let object = if Number::DELAYS.contains(field) { "delays." } else { "" };
        ([object, field.name()].concat(), totals.sum(*field).into())
    }));
    figures
}

fn line(name: String, Group { totals, cpu_ns, wall_ns }: &Group, whole_cpu_ns: u64) -> Line {
    let (count, share) = (|count: u64| count.to_string(), |ns| share(ns, whole_cpu_ns));
    let figures: [(_, &dyn Fn(u64) -> String); FIGURES.len()] = [
        (Some(totals.count), &count),
        (Some(totals.failed), &count),
        (totals.cpu_ns, &duration),
        (totals.cpu_ns, &share),
        (cpu_ns.percentile(50), &duration),
        (cpu_ns.percentile(99), &duration),
        (wall_ns.percentile(50), &duration),
        (wall_ns.percentile(99), &duration),
        (totals.peak_rss_bytes, &size),
        (totals.faults(), &count),
        (totals.sum(Number::ReadBytes), &size),
        (totals.sum(Number::WriteBytes), &size),
    ];
    let cells = figures.iter().map(|&(value, show)| or_absent(value, show));
    Line {
        cells: [name].into_iter().chain(cells).collect(),
        values: Some(figures.map(|(value, _)| value)),
    }
}
