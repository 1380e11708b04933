//! Figures rounded for people.

use std::sync::LazyLock;

use jiff::tz::TimeZone;

use crate::event::Timestamp;

/// A duration with three significant digits, such as `1.23ms`, or in two units, such as `4m05s`.
pub fn duration(ns: u64) -> String {
    let seconds = ns.saturating_add(500_000_000) / 1_000_000_000;
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match ns {
        0 => "0".into(),
        1..1_000 => format!("{ns}ns"),
        1_000..999_500 => three_digits(ns as f64 / 1e3, "µs"),
        999_500..999_500_000 => three_digits(ns as f64 / 1e6, "ms"),
        999_500_000..59_950_000_000 => three_digits(ns as f64 / 1e9, "s"),
        _ if hours == 0 => format!("{minutes}m{:02}s", seconds % 60),
        _ if hours < 100 => format!("{hours}h{:02}m", minutes % 60),
        _ => format!("{}d{:02}h", hours / 24, hours % 24),
    }
}

/// A size in powers of 1024, such as `11.8M`.
pub fn size(bytes: u64) -> String {
    match bytes {
        0 => "0".into(),
        _ => bytesize::ByteSize(bytes).display().iec_short().to_string(),
    }
}

/// `part` as a percentage of `whole`.
pub fn share(part: u64, whole: u64) -> String {
    match whole {
        0 => ABSENT.into(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}

/// An instant in the local time zone, to the second.
pub fn clock(time: Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    let instant = jiff::Timestamp::from_nanosecond(time.unix_ns.into()).unwrap_or_default();
    ZONE.to_datetime(instant).strftime("%F %T").to_string()
}

/// A count with its noun: `1 exit`, `2 exits`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What a table shows for a value that was not measured.
pub const ABSENT: &str = "-";

/// Shows a value that may not have been measured.
pub fn or_absent<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| ABSENT.into(), show)
}

fn three_digits(value: f64, unit: &str) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        for (ns, shown) in [
            (999, "999ns"),
            (1_234, "1.23µs"),
            (999_600, "1.00ms"),
            (9_996_000, "10.0ms"),
            (59_940_000_000, "59.9s"),
            (59_990_000_000, "1m00s"),
            (3_599_900_000_000, "1h00m"),
            (30 * 86_400_000_000_000, "30d00h"),
        ] {
            assert_eq!(duration(ns), shown);
        }
    }
}
