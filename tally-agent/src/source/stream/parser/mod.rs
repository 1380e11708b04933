//! Turns lines of JSON into rows that borrow from them.

mod keys;
#[cfg(test)]
mod tests;

use bumpalo::Bump;

use super::flaw::MAX_LINE_BYTES;
use super::scanner::Scanner;
use super::{Argv, Flaw, Kind, Number, Row};
use crate::event::Timestamp;
use keys::{Keys, LINE_START, NESTED_START, Slot};

/// The length of `2027-01-02T03:04:05.`.
const SECOND_LENGTH: usize = 20;

/// What earlier lines taught about the next one.
#[derive(Default)]
pub struct Parser {
    keys: Keys,
    /// The last second met, as written and as an instant.
    second: Option<([u8; SECOND_LENGTH], Timestamp)>,
}

impl Parser {
    /// Fills `row` from the first line of `text`. Strings that have escapes are decoded into `arena`.
    pub fn parse<'a>(
        &mut self,
        text: &'a str,
        arena: &'a Bump,
        row: &mut Row<'a>,
    ) -> Result<(), Flaw> {
        let mut scanner = Scanner::new(text, 0);
        if scanner.token() != b'{' {
            return Err(Flaw::NotAnObject);
        }
        let (mut kind, mut misfit) = (None, None);
        let (mut opener, mut last) = (b'{', LINE_START);
        while let Some(slot) = self.keys.next(&mut scanner, opener, &mut last)? {
            opener = b',';
            match slot {
                Slot::Number(field) => number(&mut scanner, field, row, &mut misfit)?,
                Slot::Label(field) => {
                    if let Some(value) = string(&mut scanner, arena)? {
                        row.set_label(field, value);
                    }
                }
                Slot::Type => kind = string(&mut scanner, arena)?.or(kind),
                Slot::Time => {
                    if let Some(time) = string(&mut scanner, arena)? {
                        row.time = self.time(time);
                        misfit = misfit.or(row.time.is_none().then_some(Flaw::Time));
                    }
                }
                Slot::Argv => {
                    let start = scanner.at;
                    scanner.skip_value(1)?;
                    row.argv = Some(Argv::Json(scanner.since(start)));
                }
                Slot::Delays if scanner.token() == b'{' => {
                    let rest = Scanner::new(text, scanner.at);
                    scanner.at = self.delays(rest, row, &mut misfit)?;
                }
                Slot::Delays | Slot::Unused => scanner.skip_value(1)?,
            }
        }
        if scanner.token() != b'\n' {
            return Err(Flaw::NoNewline);
        }
        row.line = scanner.since(0);
        row.kind = Kind::named(kind.ok_or(Flaw::NoType)?);
        match row.kind {
            _ if row.line.len() > MAX_LINE_BYTES => Err(Flaw::TooLong),
            // A later kind of record may use these names for other things.
            Kind::Other => Ok(()),
            _ => misfit.map_or(Ok(()), Err),
        }
    }

    /// Reads the object of delays, and returns where it ends.
    fn delays(
        &mut self,
        mut scanner: Scanner,
        row: &mut Row,
        misfit: &mut Option<Flaw>,
    ) -> Result<usize, Flaw> {
        let (mut opener, mut last) = (b'{', NESTED_START);
        while let Some(slot) = self.keys.next(&mut scanner, opener, &mut last)? {
            opener = b',';
            match slot {
                Slot::Number(field) if Number::DELAYS.contains(&field) => {
                    number(&mut scanner, field, row, misfit)?;
                }
                _ => scanner.skip_value(2)?,
            }
        }
        Ok(scanner.at)
    }

    /// Neighbouring records mostly share their second, so that only the decimals need reading.
    #[inline(always)]
    fn time(&mut self, text: &str) -> Option<Timestamp> {
        let (Some(second), Some(decimals)) = (text.as_bytes().first_chunk(), nanoseconds(text))
        else {
            return text.parse().ok();
        };
        match self.second {
            Some((known, time)) if known == *second => {
                Some(Timestamp { unix_ns: time.unix_ns.checked_add(decimals)? })
            }
            _ => {
                let time: Timestamp = text.parse().ok()?;
                let unix_ns = time.unix_ns.checked_sub(decimals)?;
                self.second = Some((*second, Timestamp { unix_ns }));
                Some(time)
            }
        }
    }
}

/// The decimals of a time that is written as tally writes it.
#[inline(always)]
fn nanoseconds(time: &str) -> Option<i64> {
    let [b'.', digits @ .., b'Z'] = time.as_bytes().get(SECOND_LENGTH - 1..)? else { return None };
    let digits: &[u8; 9] = digits.try_into().ok()?;
    let value = digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit & 0xf));
    digits.iter().all(u8::is_ascii_digit).then_some(value)
}

/// Any other value counts as absent, since shippers put objects under names such as `host`.
#[inline(always)]
fn string<'a>(scanner: &mut Scanner<'a>, arena: &'a Bump) -> Result<Option<&'a str>, Flaw> {
    if !scanner.eat(b'"') {
        return scanner.skip_value(1).map(|()| None);
    }
    let start = scanner.at;
    if scanner.rest_of_string()? {
        let decoded: String =
            serde_json::from_str(scanner.since(start - 1)).or(Err(Flaw::Syntax))?;
        return Ok(Some(arena.alloc_str(&decoded)));
    }
    Ok(Some(scanner.unquoted_since(start)))
}

#[inline(always)]
fn number(
    scanner: &mut Scanner,
    field: Number,
    row: &mut Row,
    misfit: &mut Option<Flaw>,
) -> Result<(), Flaw> {
    if let Some(value) = scanner.short_integer() {
        row.set_number(field, value);
        return Ok(());
    }
    let start = scanner.at;
    scanner.skip_value(1)?;
    match scanner.since(start).trim_start() {
        "null" | "false" => {}
        "true" => row.set_number(field, 1),
        other => match whole_number(other) {
            Some(value) => row.set_number(field, value),
            None => *misfit = Some(Flaw::NotANumber(field)),
        },
    }
    Ok(())
}

/// Tools that a stream passes through may write `1000` as `1e3`, `1000.0` or `"1000"`.
fn whole_number(json: &str) -> Option<u64> {
    let text = json.trim_matches('"');
    let is_whole = |value: &f64| value.fract() == 0.0 && (0.0..u64::MAX as f64).contains(value);
    text.parse().ok().or_else(|| text.parse().ok().filter(is_whole).map(|value| value as u64))
}
