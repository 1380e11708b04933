//! The table of groups.

use std::io::{self, Write};

use super::grid::{Column, write_grid};
use crate::report::fold::{Group, Groups, Name, Order, Totals};
use crate::report::text::shortened;
use crate::report::units::{duration, or_absent, share, size};
use crate::source::stream::Number;

/// The headings of the columns that follow the name.
pub const FIGURES: [&str; 12] = [
    "count", "failed", "cpu", "share", "cpu p50", "p99", "wall p50", "p99", "peak", "faults",
    "read", "write",
];

/// Writes the first `limit` groups, one row for the rest, and the total.
pub fn write(out: &mut impl Write, groups: &Groups, order: Order, limit: usize) -> io::Result<()> {
    let key = groups.key.name();
    let columns = [&[Column::Left(&key)][..], &FIGURES.map(Column::Right)].concat();
    write_grid(out, &columns, rows(groups, order, limit).iter())
}

/// The cells of the table.
pub fn rows(groups: &Groups, order: Order, limit: usize) -> Vec<[String; 13]> {
    let sorted = groups.sorted(order);
    let (shown, rest) = sorted.split_at(limit.min(sorted.len()));
    let total = groups.total();
    let whole = total.cpu_ns.unwrap_or(0);
    let sums = |name, totals| cells(name, &totals, None, whole);

    let mut rows: Vec<_> = shown
        .iter()
        .map(|&(name, group)| cells(label(name), &group.totals, Some(group), whole))
        .collect();
    if !rest.is_empty() {
        let totals = rest.iter().map(|(_, group)| &group.totals).sum();
        rows.push(sums(format!("({} more)", rest.len()), totals));
    }
    rows.push(sums("(total)".into(), total));
    rows
}

/// A group's name, as tables show it.
pub fn label(name: Name) -> String {
    shortened(name.unwrap_or("(none)"), 72).into_owned()
}

fn cells(name: String, totals: &Totals, group: Option<&Group>, whole_cpu_ns: u64) -> [String; 13] {
    let cpu = |percent| group.map(|group| or_absent(group.cpu_ns.percentile(percent), duration));
    let wall = |percent| group.map(|group| or_absent(group.wall_ns.percentile(percent), duration));
    [
        name,
        totals.count.to_string(),
        totals.failed.to_string(),
        or_absent(totals.cpu_ns, duration),
        or_absent(totals.cpu_ns, |ns| share(ns, whole_cpu_ns)),
        cpu(50).unwrap_or_default(),
        cpu(99).unwrap_or_default(),
        wall(50).unwrap_or_default(),
        wall(99).unwrap_or_default(),
        or_absent(totals.peak_rss_bytes, size),
        or_absent(totals.faults(), |count| count.to_string()),
        or_absent(totals.sum(Number::ReadBytes), size),
        or_absent(totals.sum(Number::WriteBytes), size),
    ]
}
