//! Rows of named values, as JSON lines or CSV.

use std::io::{self, Write};

use serde_json::Value;

use crate::report::printable;
use crate::report::text::is_command;

/// A row. The name `a.b` is `b` inside the object `a`, and a null was not measured.
pub type Fields = Vec<(String, Value)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Csv,
}

/// Makes [`Fields`] of `name => value` pairs.
macro_rules! fields {
    ($($name:expr => $value:expr),* $(,)?) => {
        vec![$((String::from($name), serde_json::json!($value))),*]
    };
}
pub(super) use fields;

/// Writes rows that have the same names as `sample`.
pub fn write(
    out: &mut impl Write,
    syntax: Syntax,
    sample: Fields,
    mut rows: impl Iterator<Item = Fields>,
) -> io::Result<()> {
    if syntax == Syntax::Json {
        return rows.try_for_each(|row| write_json_line(out, &json(row)));
    }
    let mut csv = csv::Writer::from_writer(out);
    let unwrap = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    csv.write_record(sample.iter().map(|(name, _)| name)).map_err(unwrap)?;
    for row in rows {
        csv.write_record(row.iter().map(|(_, value)| csv_cell(value))).map_err(unwrap)?;
    }
    csv.flush()
}

/// JSON lets strings hold some characters that a terminal obeys, so these get escapes too.
pub fn write_json_line(out: &mut impl Write, json: &str) -> io::Result<()> {
    let mut rest = json.trim_ascii();
    while let Some((at, c)) = rest.char_indices().find(|&(_, c)| c > '~' && is_command(c)) {
        write!(out, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
        rest = &rest[at + c.len_utf8()..];
    }
    writeln!(out, "{rest}")
}

/// The first field names the row, so it stays even when it is null.
fn json(mut row: Fields) -> String {
    let mut is_first = true;
    row.retain(|(_, value)| std::mem::take(&mut is_first) || !value.is_null());
    let mut members: Vec<(&str, Value)> = Vec::new();
    for (path, value) in &mut row {
        let mut names = path.split('.');
        let outer = names.next().unwrap_or_default();
        if members.last().is_none_or(|(last, _)| *last != outer) {
            members.push((outer, Value::Null));
        }
        if let Some((_, member)) = members.last_mut() {
            *names.fold(member, |object, name| &mut object[name]) = value.take();
        }
    }
    let members: Vec<_> =
        members.iter().map(|(name, value)| format!("\"{name}\":{value}")).collect();
    format!("{{{}}}", members.join(","))
}

/// Spreadsheets run a cell that starts like a formula, even after blanks or inside quotes. Some
/// also start a cell after a semicolon.
fn csv_cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => printable(text),
        Value::Array(names) => names.iter().map(csv_cell).collect::<Vec<_>>().join(" > ").into(),
        number => return number.to_string(),
    };
    let is_formula = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    text.split_inclusive(';')
        .flat_map(|part| [if is_formula(part) { "'" } else { "" }, part])
        .collect()
}
