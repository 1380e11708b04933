//! A ring's events with their names, as `tally gc --events` prints them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::event::Text;
use crate::event::json::Json;
use crate::source::ocaml::ring::{Entry, Event, Lifecycle, Numbering, Phase, RingFile, UserValue};

/// How many events, and for how long, may wait for the first minor collection to name them.
const MAX_WAITING: usize = 100_000;
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Lifecycle,
    Begin,
    End,
    Counter,
    Alloc,
    User,
    UserBegin,
    UserEnd,
    Lost,
    #[default]
    Unknown,
}

#[derive(Default)]
pub struct Line {
    pub kind: Kind,
    pub pid: Option<u32>,
    pub domain: usize,
    pub time_ns: Option<u64>,
    pub id: Option<u16>,
    pub name: Option<Text>,
    pub value: Option<Value>,
    pub lost_words: Option<u64>,
}

pub enum Value {
    Number(i64),
    Buckets(Vec<u64>),
    Bytes(Vec<u8>),
}

impl Line {
    pub fn write(&self, json: &mut Json) {
        json.raw(match self.kind {
            Kind::Lifecycle => r#"{"type":"lifecycle","#,
            Kind::Begin => r#"{"type":"begin","#,
            Kind::End => r#"{"type":"end","#,
            Kind::Counter => r#"{"type":"counter","#,
            Kind::Alloc => r#"{"type":"alloc","#,
            Kind::User => r#"{"type":"user","#,
            Kind::UserBegin => r#"{"type":"user_begin","#,
            Kind::UserEnd => r#"{"type":"user_end","#,
            Kind::Lost => r#"{"type":"lost","#,
            Kind::Unknown => r#"{"type":"unknown","#,
        });
        json.optional(r#""pid":"#, self.pid.as_ref());
        json.member(r#""domain":"#, &self.domain);
        json.optional(r#""time_ns":"#, self.time_ns.as_ref());
        json.optional(r#""id":"#, self.id.as_ref());
        json.optional(r#""name":"#, self.name.as_ref());
        json.optional(r#""lost_words":"#, self.lost_words.as_ref());
        match &self.value {
            Some(Value::Number(number)) => json.member(r#""value":"#, number),
            Some(Value::Buckets(buckets)) => json.member(r#""buckets":"#, buckets),
            Some(Value::Bytes(bytes)) => json.member(r#""bytes":"#, bytes),
            None => {}
        }
        json.close(b'}');
    }
}

/// Names one program's events, in their order.
pub struct Namer {
    pid: Option<u32>,
    file: Arc<RingFile>,
    user_names: HashMap<u16, Text>,
    /// The events from the first phase that could not be named, and when that was read.
    waiting: Vec<Line>,
    waiting_since: Instant,
}

impl Namer {
    pub fn new(pid: Option<u32>, file: Arc<RingFile>) -> Self {
        let (user_names, waiting) = Default::default();
        Self { pid, file, user_names, waiting, waiting_since: Instant::now() }
    }

    pub fn add(
        &mut self,
        domain: usize,
        entry: &Entry,
        numbering: Option<Numbering>,
        mut emit: impl FnMut(&Line),
    ) {
        let line = Line { pid: self.pid, domain, ..self.describe(entry, numbering) };
        let is_unnamed_phase = matches!(line.kind, Kind::Begin | Kind::End) && line.name.is_none();
        if self.waiting.is_empty() {
            if numbering.is_some() || !is_unnamed_phase {
                return emit(&line);
            }
            self.waiting_since = Instant::now();
        }
        self.waiting.push(line);
        if numbering.is_some() || self.waiting.len() == MAX_WAITING {
            self.release(numbering, emit);
        }
    }

    pub fn has_waited_too_long(&self) -> bool {
        !self.waiting.is_empty() && self.waiting_since.elapsed() > LONGEST_WAIT
    }

    /// Emits the events that are waiting, with the names that are known by now.
    pub fn release(&mut self, numbering: Option<Numbering>, mut emit: impl FnMut(&Line)) {
        for mut line in self.waiting.drain(..) {
            if let (Kind::Begin | Kind::End, Some(id)) = (line.kind, line.id) {
                line.name = Phase(id).name(numbering).map(Text::new_static);
            }
            emit(&line);
        }
    }

    fn describe(&mut self, entry: &Entry, numbering: Option<Numbering>) -> Line {
        let (time_ns, event) = match *entry {
            Entry::Event { time_ns, event } => (Some(time_ns), event),
            Entry::Lost { words } => {
                return Line { kind: Kind::Lost, lost_words: Some(words), ..Line::default() };
            }
        };
        let line = |kind, id, name: Option<&'static str>, value| Line {
            kind,
            time_ns,
            id,
            name: name.map(Text::new_static),
            value,
            ..Line::default()
        };
        match event {
            Event::Lifecycle(step, value) => {
                if step == Lifecycle::RING_START {
                    self.user_names.clear();
                }
                line(Kind::Lifecycle, Some(step.0), step.name(), value.map(Value::Number))
            }
            Event::Begin(phase) => line(Kind::Begin, Some(phase.0), phase.name(numbering), None),
            Event::End(phase) => line(Kind::End, Some(phase.0), phase.name(numbering), None),
            Event::Counter(counter, value) => {
                let value = Value::Number(value.cast_signed());
                line(Kind::Counter, Some(counter.0), counter.name(), Some(value))
            }
            Event::Alloc(sizes) => {
                line(Kind::Alloc, None, None, Some(Value::Buckets(sizes.into())))
            }
            Event::User(id, value) => {
                let (kind, value) = match value {
                    UserValue::Unit => (Kind::User, None),
                    UserValue::Int(number) => (Kind::User, Some(Value::Number(number))),
                    UserValue::Custom(bytes) => (Kind::User, Some(Value::Bytes(bytes.into()))),
                    UserValue::Begin => (Kind::UserBegin, None),
                    UserValue::End => (Kind::UserEnd, None),
                };
                Line { name: self.user_name(id), ..line(kind, Some(id), None, value) }
            }
            Event::Unknown => line(Kind::Unknown, None, None, None),
        }
    }

    fn user_name(&mut self, id: u16) -> Option<Text> {
        self.user_names.get(&id).cloned().or_else(|| {
            let name = self.file.user_event_name(id)?;
            self.user_names.insert(id, name.clone());
            Some(name)
        })
    }
}
