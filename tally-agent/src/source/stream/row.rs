//! One record as reports see it, borrowed from a line of JSON or from a live record.

use std::borrow::Cow;

use super::{Label, Number};
use crate::event::{Body, Counters, Identity, Outcome, Placement, Record, Text, Timestamp};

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

    fn set_labels<const N: usize>(&mut self, fields: [(Label, Option<&'a Text>); N]) {
        for (field, value) in fields {
            self.labels[field as usize] = value.map(Text::as_str);
        }
    }

    fn set_numbers<const N: usize>(&mut self, fields: [(Number, Option<u64>); N]) {
        for (field, value) in fields {
            if let Some(value) = value {
                self.set_number(field, value);
            }
        }
    }

    fn set_identity(&mut self, who: &'a Identity) {
        self.set_labels([
            (Label::Id, who.id.as_ref()),
            (Label::ParentId, who.parent_id.as_ref()),
            (Label::ParentComm, who.parent_comm.as_ref()),
            (Label::User, who.user.as_ref()),
            (Label::Comm, Some(&who.comm)),
            (Label::Exe, who.exe.as_ref()),
        ]);
        self.set_numbers([
            (Number::Pid, Some(who.pid.into())),
            (Number::Uid, who.uid.map(u64::from)),
            (Number::Preexisting, who.preexisting.then_some(1)),
        ]);
        self.set_placement(&who.placement);
        self.argv = who.argv.as_deref().map(Argv::Words);
    }

    fn set_placement(&mut self, place: &'a Placement) {
        self.set_labels([
            (Label::Cgroup, place.cgroup.as_ref()),
            (Label::ContainerId, place.container_id.as_ref()),
            (Label::PodUid, place.pod_uid.as_ref()),
            (Label::Unit, place.unit.as_ref()),
        ]);
    }

    fn set_counters(&mut self, cost: &Counters) {
        self.set_numbers([
            (Number::WallNs, cost.wall_ns),
            (Number::CpuNs, cost.cpu_ns),
            (Number::CpuDeltaNs, cost.cpu_delta_ns),
            (Number::PeakRssBytes, cost.peak_rss_bytes),
            (Number::MinorFaults, cost.minor_faults),
            (Number::MajorFaults, cost.major_faults),
            (Number::ReadBytes, cost.read_bytes),
            (Number::WriteBytes, cost.write_bytes),
        ]);
    }
}

/// Live records feed only tables, so the row leaves out the counters that no table shows.
impl<'a> From<&'a Record> for Row<'a> {
    fn from(record: &'a Record) -> Self {
        let mut row = Self { time: Some(record.time), ..Self::new(Kind::Other) };
        row.kind = match &record.body {
            Body::Exit(exit) => {
                row.set_identity(&exit.identity);
                row.set_counters(&exit.counters);
                row.set_labels([(Label::SignalName, exit.outcome.signal_name.as_ref())]);
                row.set_numbers([
                    (Number::ExitCode, exit.outcome.exit_code.map(u64::from)),
                    (Number::Signal, exit.outcome.signal.map(u64::from)),
                    (Number::OomKilled, exit.outcome.oom_killed.then_some(1)),
                ]);
                Kind::Exit
            }
            Body::Sample(sample) => {
                row.set_identity(&sample.identity);
                row.set_counters(&sample.counters);
                row.set_numbers([(Number::RssBytes, sample.rss_bytes)]);
                Kind::Sample
            }
            Body::Rollup(sum) => {
                row.set_placement(&sum.placement);
                row.set_counters(&sum.counters);
                row.set_labels([
                    (Label::Comm, sum.comm.as_ref()),
                    (Label::User, sum.user.as_ref()),
                    (Label::Reason, Some(&sum.reason)),
                ]);
                row.set_numbers([
                    (Number::Uid, sum.uid.map(u64::from)),
                    (Number::Count, Some(sum.count)),
                    (Number::Failed, Some(sum.failed)),
                    (Number::OomKills, Some(sum.oom_kills)),
                ]);
                Kind::Rollup
            }
            Body::Loss(loss) => {
                row.set_labels([
                    (Label::Stage, Some(&loss.stage)),
                    (Label::What, Some(&loss.what)),
                ]);
                row.set_numbers([
                    (Number::Count, Some(loss.count)),
                    (Number::CpuDeltaNs, loss.cpu_delta_ns),
                ]);
                Kind::Loss
            }
            Body::Start(_) => Kind::Start,
            Body::Stop(_) => Kind::Stop,
            _ => Kind::Other,
        };
        row
    }
}
