//! One record as reports see it, borrowed from a line of JSON or from a live record.

use std::borrow::Cow;

use super::{Label, Number};
use crate::event::{Outcome, Text, Timestamp};

/// A record's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Start,
    Exit,
    Sample,
    Rollup,
    Loss,
    Stop,
    /// One that says nothing of what processes cost, or one from a later version.
    Other,
}

impl Kind {
    pub fn named(name: &str) -> Self {
        match name {
            "exit" => Self::Exit,
            "sample" => Self::Sample,
            "rollup" => Self::Rollup,
            "loss" => Self::Loss,
            "start" => Self::Start,
            "stop" => Self::Stop,
            _ => Self::Other,
        }
    }
}

/// A process's arguments, left undecoded until someone asks.
#[derive(Clone, Copy, Debug)]
pub enum Argv<'a> {
    Json(&'a str),
    Words(&'a [Text]),
}

impl<'a> Argv<'a> {
    pub fn words(self) -> Cow<'a, [Text]> {
        match self {
            Self::Json(array) => Cow::Owned(serde_json::from_str(array).unwrap_or_default()),
            Self::Words(words) => Cow::Borrowed(words),
        }
    }
}

/// The fields of one record that reports use.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    pub kind: Kind,
    /// Some shippers take it out of the record.
    pub time: Option<Timestamp>,
    pub argv: Option<Argv<'a>>,
    /// The line that it was read from; empty for a live record.
    pub line: &'a str,
    labels: [Option<&'a str>; Label::ALL.len()],
    numbers: [u64; Number::ALL.len()],
    /// One bit for each number that the record has.
    present: u64,
}

impl<'a> Row<'a> {
    pub fn new(kind: Kind) -> Self {
        let (labels, numbers) = ([None; _], [0; _]);
        Self { kind, time: None, argv: None, line: "", labels, numbers, present: 0 }
    }

    pub fn label(&self, field: Label) -> Option<&'a str> {
        self.labels[field as usize]
    }

    pub fn number(&self, field: Number) -> Option<u64> {
        (self.present >> field as u32 & 1 == 1).then_some(self.or_zero(field))
    }

    pub fn or_zero(&self, field: Number) -> u64 {
        self.numbers[field as usize]
    }

    pub fn flag(&self, field: Number) -> bool {
        self.or_zero(field) != 0
    }

    /// Every number, 0 if absent, and a bit for each one that is present.
    pub fn numbers(&self) -> (&[u64], u64) {
        (&self.numbers, self.present)
    }

    pub fn set_label(&mut self, field: Label, value: &'a str) {
        self.labels[field as usize] = Some(value);
    }

    pub fn set_number(&mut self, field: Number, value: u64) {
        self.numbers[field as usize] = value;
        self.present |= 1 << field as u32;
    }

    /// The exit's code, or its signal.
    pub fn status(&self) -> Option<String> {
        let signal = || self.number(Number::Signal).map(|signal| format!("signal {signal}"));
        let name = self.label(Label::SignalName).map(String::from).or_else(signal);
        let oom = if self.flag(Number::OomKilled) { " (OOM)" } else { "" };
        let code = || self.number(Number::ExitCode).map(|code| code.to_string());
        name.map(|name| name + oom).or_else(code)
    }

    /// The arguments as one would type them, or else the name.
    pub fn command(&self) -> String {
        let words = self.argv.map(Argv::words).unwrap_or_default();
        if words.is_empty() {
            return format!("[{}]", self.label(Label::Comm).unwrap_or_default());
        }
        let mut command = String::with_capacity(words.iter().map(|word| word.len() + 1).sum());
        for word in words.iter() {
            if word.is_empty() || word.bytes().any(|byte| matches!(byte, b' ' | b'\'' | b'"')) {
                command.extend(["'", &word.replace('\'', r"'\''"), "' "]);
            } else {
                command.extend([word, " "]);
            }
        }
        command.pop();
        command
    }

    /// Other programs' logs have a `type` too.
    pub fn is_tallys(&self) -> bool {
        self.kind != Kind::Other || self.label(Label::RunId).is_some()
    }

    /// Whether it says what some process cost.
    pub fn is_cost(&self) -> bool {
        match self.kind {
            Kind::Exit | Kind::Sample | Kind::Rollup => true,
            Kind::Loss => self.or_zero(Number::CpuDeltaNs) > 0,
            Kind::Start | Kind::Stop | Kind::Other => false,
        }
    }

    /// How many exits it stands for, how many of them failed, and how many ran out of memory.
    pub fn exits(&self) -> [u64; 3] {
        match self.kind {
            Kind::Exit => [1, self.failed().into(), self.or_zero(Number::OomKilled)],
            Kind::Rollup => {
                [Number::Count, Number::Failed, Number::OomKills].map(|field| self.or_zero(field))
            }
            _ => [0; 3],
        }
    }

    /// Whether it is the exit of a process that failed.
    pub fn failed(&self) -> bool {
        let byte = |field| self.number(field).map(|value| value.try_into().unwrap_or(u8::MAX));
        let (exit_code, signal) = (byte(Number::ExitCode), byte(Number::Signal));
        Outcome { exit_code, signal, ..Outcome::default() }.failed()
    }
}
