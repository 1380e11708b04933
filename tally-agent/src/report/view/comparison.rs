//! What changed between two recordings.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::Format;
use super::fields::{self, fields};
use super::grid::{Column::*, write_grid_within};
use super::table::{figures, label};
use crate::report::fold::{Group, Groups, Name, Order};
use crate::report::units::{duration, or_absent, size};

/// What a narrow terminal does without: wall p50, peak, failed and CPU p50.
const SPARE: [usize; 4] = [7, 8, 5, 6];

/// Writes the `limit` groups whose figure in `order` changed most, in either direction.
pub fn write(
    out: &mut impl Write,
    format: Format,
    [old, new]: [&Groups; 2],
    order: Order,
    limit: usize,
    width: usize,
) -> io::Result<()> {
    // A command that did not run used no CPU time: that is a measurement.
    let mut nothing = Group::default();
    nothing.totals.cpu_ns = Some(0);
    let names = new.iter().chain(old.iter().filter(|(name, _)| new.get(*name).is_none()));
    let mut pairs: Vec<_> = names
        .map(|(name, _)| (name, [old, new].map(|side| side.get(name).unwrap_or(&nothing))))
        .collect();
    pairs.sort_by_cached_key(|&(name, [old, new])| {
        (Reverse(order.weight(&old.totals).abs_diff(order.weight(&new.totals))), name)
    });
    let (shown, rest) = pairs.split_at(limit.min(pairs.len()));

    let key = new.key.name();
    if let Format::Data(syntax) = format {
        let row = |&(name, [old, new]): &(Name, [&Group; 2])| {
            let change = |(old, new): (u64, u64)| new.checked_signed_diff(old);
            let cpu_change_ns = old.totals.cpu_ns.zip(new.totals.cpu_ns).and_then(change);
            let mut row =
                [fields![&key => name, "cpu_change_ns" => cpu_change_ns], figures(new)].concat();
            row.extend(
                figures(old).into_iter().map(|(name, value)| (format!("baseline.{name}"), value)),
            );
            row
        };
        return fields::write(out, syntax, row(&(None, [&nothing; 2])), shown.iter().map(row));
    }

    let sum = |name, pairs: &[(Name, [&Group; 2])]| {
        let totals = [0, 1].map(|side| pairs.iter().map(|(_, pair)| &pair[side].totals).sum());
        cells(name, totals.map(|totals| Group { totals, ..Group::default() }).each_ref())
    };
    let mut rows: Vec<_> = shown.iter().map(|&(name, pair)| cells(label(name), pair)).collect();
    rows.extend((!rest.is_empty()).then(|| sum(format!("({} more)", rest.len()), rest)));
    rows.push(sum("(total)".into(), &pairs));
    let figures = ["cpu change", "%", "cpu", "count", "failed", "cpu p50", "wall p50", "peak"];
    let columns = [&[Left(&key)][..], &figures.map(Right)].concat();
    write_grid_within(out, &columns, rows.iter(), width, &SPARE)
}

/// A difference of durations, with its sign, and as a percentage.
pub fn change(old_ns: u64, new_ns: u64) -> [String; 2] {
    let (sign, difference) = (if new_ns < old_ns { '-' } else { '+' }, new_ns.abs_diff(old_ns));
    let percent = match (old_ns, new_ns) {
        _ if difference == 0 => return ["0".into(), "0%".into()],
        (0, _) => "new".into(),
        (_, 0) => "gone".into(),
        _ => format!("{sign}{:.0}%", 100.0 * difference as f64 / old_ns as f64),
    };
    [format!("{sign}{}", duration(difference)), percent]
}

fn cells(name: String, pair: [&Group; 2]) -> [String; 9] {
    let both = |figure: fn(&Group) -> Option<u64>, show: fn(u64) -> String| {
        let [old, new] = pair.map(|group| or_absent(figure(group), show));
        if old == new { new } else { format!("{old} → {new}") }
    };
    let [old_ns, new_ns] = pair.map(|group| group.totals.cpu_ns.unwrap_or(0));
    let [difference, percent] = change(old_ns, new_ns);
    [
        name,
        difference,
        percent,
        both(|group| group.totals.cpu_ns, duration),
        both(|group| Some(group.totals.count), |count| count.to_string()),
        both(|group| Some(group.totals.failed), |count| count.to_string()),
        both(|group| group.cpu_ns.percentile(50), duration),
        both(|group| group.wall_ns.percentile(50), duration),
        both(|group| group.totals.peak_rss_bytes, size),
    ]
}
