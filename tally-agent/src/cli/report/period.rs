//! The flags that choose a stretch of time.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use jiff::{ZonedDateTime, civil};

use crate::event::Timestamp;
use crate::report::Selection;

#[derive(clap::Args)]
pub struct PeriodArgs {
    /// Keep records from this time on: 2h (ago), 09:30, yesterday, '2027-01-31 09:30' or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse, allow_hyphen_values = true)]
    since: Option<Timestamp>,

    /// Keep records up to this time
    #[arg(long, value_name = "TIME", value_parser = parse, allow_hyphen_values = true)]
    until: Option<Timestamp>,
}

impl PeriodArgs {
    pub fn period(&self) -> RangeInclusive<Timestamp> {
        let (first, last) = Selection::ALL_TIME.into_inner();
        let period = self.since.unwrap_or(first)..=self.until.unwrap_or(last);
        if period.is_empty() {
            clap::Error::raw(ErrorKind::ArgumentConflict, "--since is later than --until\n").exit();
        }
        period
    }
}

fn parse(text: &str) -> Result<Timestamp> {
    let instant = instant(text.trim(), &ZonedDateTime::now())
        .context("expected a time such as 2h, 09:30, yesterday, '2027-01-31 09:30' or RFC 3339")?;
    let unix_ns = instant.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Ok(Timestamp { unix_ns })
}

/// Times without an offset are local, like those that reports show.
fn instant(text: &str, now: &ZonedDateTime) -> Option<jiff::Timestamp> {
    let local = |time: civil::DateTime| {
        Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    let ago =
        || humantime::parse_duration(text.trim_start_matches('-').trim_end_matches(" ago")).ok();
    // A bare number could be a year, an hour or seconds.
    let time_of_day = || text.parse::<civil::Time>().ok().filter(|_| text.contains(':'));
    match text {
        "now" => Some(now.timestamp()),
        "today" => local(now.date().into()),
        "yesterday" => local(now.date().yesterday().ok()?.into()),
        _ => (text.parse().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| local(now.date().to_datetime(time_of_day()?)))
            .or_else(|| now.timestamp().checked_sub(ago()?).ok()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let now: ZonedDateTime = "2027-01-31T12:00+02:00[+02:00]".parse().unwrap();
        for (text, utc) in [
            ("2h", "2027-01-31T08:00:00Z"),
            ("-90min", "2027-01-31T08:30:00Z"),
            ("1 day ago", "2027-01-30T10:00:00Z"),
            ("09:30", "2027-01-31T07:30:00Z"),
            ("yesterday", "2027-01-29T22:00:00Z"),
            ("2027-01-05", "2027-01-04T22:00:00Z"),
            ("2027-01-05 09:30", "2027-01-05T07:30:00Z"),
            ("2027-01-05T09:30:00.5Z", "2027-01-05T09:30:00.5Z"),
        ] {
            assert_eq!(instant(text, &now).map(|time| time.to_string()).as_deref(), Some(utc));
        }
        assert_eq!(["12", "01/02/2027", "soon"].map(|text| instant(text, &now)), [None; 3]);
    }
}
