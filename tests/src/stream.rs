//! Records, and the rules that every stream keeps.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use serde_json::Value;

const MAX_LINE_BYTES: usize = 16 * 1024;

/// Reads fields that must be there. For one that must not be, use `has`.
pub trait Record {
    fn is(&self, kind: &str) -> bool;
    fn has(&self, field: &str) -> bool;
    fn number(&self, field: &str) -> u64;
    fn text(&self, field: &str) -> &str;
    fn argv(&self) -> Vec<&str>;

    #[track_caller]
    fn time(&self, field: &str) -> SystemTime {
        humantime::parse_rfc3339(self.text(field)).expect("an RFC 3339 time")
    }

    #[track_caller]
    fn pid(&self) -> u32 {
        self.number("pid") as u32
    }
}

impl Record for Value {
    fn is(&self, kind: &str) -> bool {
        self["type"] == kind
    }

    fn has(&self, field: &str) -> bool {
        self.get(field).is_some()
    }

    #[track_caller]
    fn number(&self, field: &str) -> u64 {
        let Some(number) = self[field].as_u64() else { panic!("no number {field} in {self}") };
        number
    }

    #[track_caller]
    fn text(&self, field: &str) -> &str {
        let Some(text) = self[field].as_str() else { panic!("no text {field} in {self}") };
        text
    }

    #[track_caller]
    fn argv(&self) -> Vec<&str> {
        let Some(argv) = self["argv"].as_array() else { panic!("no argv in {self}") };
        argv.iter().map(|argument| argument.as_str().expect("an argument is text")).collect()
    }
}

/// Parses whole lines of JSON, each within the size limit.
pub fn json_lines(bytes: &[u8]) -> Vec<Value> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(json_line).collect()
}

pub(crate) fn json_line(line: &[u8]) -> Value {
    let text = std::str::from_utf8(line).expect("a line is UTF-8");
    assert!(text.ends_with('\n'), "an unfinished line: {text}");
    assert!(text.len() <= MAX_LINE_BYTES, "a line of {} bytes: {text}", text.len());
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

/// One whole run, from `start` to `stop`, that has passed the rules.
pub struct Stream {
    pub records: Vec<Value>,
}

impl Stream {
    pub fn new(records: Vec<Value>) -> Self {
        let stream = Self { records };
        stream.check_order();
        stream.check_totals();
        stream.records.iter().for_each(check_record);
        stream
    }

    pub fn parse(bytes: &[u8]) -> Self {
        Self::new(json_lines(bytes))
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self::parse(&std::fs::read(path).expect("read the records"))
    }

    pub fn start(&self) -> &Value {
        self.records.first().expect("an empty stream")
    }

    pub fn stop(&self) -> &Value {
        self.records.last().expect("an empty stream")
    }

    pub fn of_type(&self, kind: &str) -> Vec<&Value> {
        self.records.iter().filter(|record| record.is(kind)).collect()
    }

    pub fn exits(&self) -> Vec<&Value> {
        self.of_type("exit")
    }

    /// The records of one type for one pid.
    pub fn of_pid(&self, kind: &str, pid: u32) -> Vec<&Value> {
        self.records.iter().filter(|record| record.is(kind) && record["pid"] == pid).collect()
    }

    /// The one and only exit of `pid`.
    #[track_caller]
    pub fn exit_of(&self, pid: u32) -> &Value {
        let exits = self.of_pid("exit", pid);
        assert!(exits.len() == 1, "pid {pid} has the exits {exits:?}; {}", self.stop());
        exits[0]
    }

    /// Every process's exit, by pid. Where a pid was reused, the later one.
    pub fn exits_by_pid(&self) -> HashMap<u32, &Value> {
        self.exits().into_iter().map(|exit| (exit.pid(), exit)).collect()
    }

    /// Sums a field over the records that have it: those of one type, or with `None` all.
    pub fn sum(&self, kind: Option<&str>, field: &str) -> u64 {
        let records = self.records.iter().filter(|record| kind.is_none_or(|kind| record.is(kind)));
        records.filter_map(|record| record[field].as_u64()).sum()
    }

    /// How many of `what` the `loss` records count.
    pub fn lost(&self, what: &str) -> u64 {
        let losses = self.of_type("loss").into_iter().filter(|loss| loss["what"] == what);
        losses.map(|loss| loss.number("count")).sum()
    }

    fn check_order(&self) {
        assert!(self.start().is("start"), "the first line is {}", self.start());
        assert!(self.stop().is("stop"), "the last line is {}", self.stop());
        assert_eq!(self.of_type("stop").len(), 1);
        let mut ended = HashSet::new();
        for (seq, record) in (0..).zip(&self.records) {
            assert_eq!(record.number("seq"), seq, "{record}");
            assert_eq!(record.text("run_id"), self.start().text("run_id"), "{record}");
            if record.is("exit") || record.is("sample") {
                assert!(!ended.contains(record.text("id")), "after its own exit: {record}");
            }
            if record.is("exit") {
                ended.insert(record.text("id"));
            }
        }
    }

    fn check_totals(&self) {
        let stop = self.stop();
        let parts = ["exits_written", "exits_rolled_up", "exits_lost"].map(|f| stop.number(f));
        let found =
            [self.exits().len() as u64, self.sum(Some("rollup"), "count"), self.lost("exit")];
        assert_eq!(parts, found, "the stream does not hold what {stop} says");
        assert_eq!(stop.number("exits_seen"), parts.iter().sum::<u64>(), "{stop}");
    }
}

fn check_record(record: &Value) {
    let shape = record.text("time").replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!(shape, "0000-00-00T00:00:00.000000000Z", "{record}");
    assert!(record["host"].is_string(), "no host: {record}");
    for (field, value) in record.as_object().expect("a record is an object") {
        assert!(!value.is_null() && value != false, "{field} should be absent: {record}");
        assert!(!value.is_number() || value.is_i64(), "{field} has wrapped: {record}");
    }
    if record.has("user_ns") || record.has("system_ns") {
        let split = record.number("user_ns") + record.number("system_ns");
        assert_eq!(split, record.number("cpu_ns"), "{record}");
    }
    if record.is("exit") {
        assert!(record.has("exit_code") != record.has("signal"), "not one outcome: {record}");
        assert!(record.number("cpu_delta_ns") <= record.number("cpu_ns"), "{record}");
    }
}
