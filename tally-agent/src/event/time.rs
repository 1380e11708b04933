//! Wall-clock instants.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant, written as RFC 3339 in UTC with nine decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    pub unix_ns: i64,
}

impl Timestamp {
    pub fn now() -> Self {
        Self { unix_ns: jiff::Timestamp::now().as_nanosecond() as i64 }
    }

    /// The text form, whose length is fixed: 64 bits of nanoseconds span only four-digit years.
    pub fn rfc3339(self) -> [u8; 30] {
        const SECOND: i64 = 1_000_000_000;
        let second = jiff::Timestamp::from_second(self.unix_ns.div_euclid(SECOND));
        let civil = jiff::tz::Offset::UTC.to_datetime(second.expect("within jiff's range"));
        let mut text = *b"0000-00-00T00:00:00.000000000Z";
        let mut fill = |digits: std::ops::Range<usize>, mut number: u32| {
            for digit in text[digits].iter_mut().rev() {
                *digit += (number % 10) as u8;
                number /= 10;
            }
        };
        fill(0..4, civil.year() as u32);
        fill(5..7, civil.month() as u32);
        fill(8..10, civil.day() as u32);
        fill(11..13, civil.hour() as u32);
        fill(14..16, civil.minute() as u32);
        fill(17..19, civil.second() as u32);
        fill(20..29, self.unix_ns.rem_euclid(SECOND) as u32);
        text
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.rfc3339()).or(Err(fmt::Error))?)
    }
}

impl FromStr for Timestamp {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Ok(Self { unix_ns: text.parse::<jiff::Timestamp>()?.as_nanosecond().try_into()? })
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
