//! One row for each exit.

use std::io::{self, Write};

use bumpalo::Bump;

use super::Format;
use super::fields::{self, Fields, Syntax, fields};
use super::grid::{Column::*, write_grid};
use crate::report::fold::{Key, List};
use crate::report::text::shortened;
use crate::report::units::{ABSENT, clock, duration, or_absent, size};
use crate::source::stream::{Kind, Label, Number, Parser, Row};

/// Writes the exits. JSON gets their records as they were; text gets commands up to `max_chars`.
pub fn write(out: &mut impl Write, format: Format, list: List, max_chars: usize) -> io::Result<()> {
    let exits = list.exits as usize;
    let lines = list.into_lines();
    match format {
        Format::Data(Syntax::Json) => {
            lines.iter().try_for_each(|line| fields::write_json_line(out, line))
        }
        Format::Data(syntax) => {
            fields::write(out, syntax, figures(&Row::new(Kind::Exit)), each(lines, figures))
        }
        Format::Text => {
            let rows: Vec<_> = each(lines, |row| cells(row, max_chars)).collect();
            let columns = [
                Left("ended"),
                Right("pid"),
                Left("user"),
                Right("status"),
                Right("cpu"),
                Right("wall"),
                Right("peak"),
                Left("parent"),
                Left("command"),
            ];
            write_grid(out, &columns, rows.iter())?;
            if exits > rows.len() { writeln!(out, "({} more)", exits - rows.len()) } else { Ok(()) }
        }
    }
}

fn each<T>(lines: Vec<Box<str>>, show: impl Fn(&Row) -> T) -> impl Iterator<Item = T> {
    let mut parser = Parser::default();
    lines.into_iter().map(move |line| {
        let (arena, mut row) = (Bump::new(), Row::new(Kind::Exit));
        parser.parse(&line, &arena, &mut row).expect("it was parsed before");
        show(&row)
    })
}

fn cells(row: &Row, max_chars: usize) -> [String; 9] {
    [
        or_absent(row.time, clock),
        or_absent(row.number(Number::Pid), |pid| pid.to_string()),
        or_absent(Key::User.of(row), String::from),
        or_absent(row.status(), String::from),
        or_absent(row.number(Number::CpuNs), duration),
        or_absent(row.number(Number::WallNs), duration),
        or_absent(row.number(Number::PeakRssBytes), size),
        row.label(Label::ParentComm).unwrap_or(ABSENT).into(),
        shortened(&row.command(), max_chars).into(),
    ]
}

fn figures(row: &Row) -> Fields {
    use {Label::*, Number::*};
    let labels = [Host, User, Comm, Exe, ParentComm, Cgroup, Unit, ContainerId, PodUid];
    let numbers = [Pid, Uid, ExitCode, Signal, OomKilled, CpuNs, CpuDeltaNs, PeakRssBytes];
    let mut figures = fields!["time" => row.time, "command" => row.command()];
    figures.extend(labels.map(|field| (field.name().into(), row.label(field).into())));
    let numbers = numbers.iter().chain(Number::SUMMED);
    figures.extend(numbers.map(|&field| (field.name().into(), row.number(field).into())));
    figures
}
