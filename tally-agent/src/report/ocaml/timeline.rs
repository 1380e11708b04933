//! Ring events as a Perfetto trace: a track per domain, and one per domain and user event.

use std::io::{self, Write};

use foldhash::HashMap;

use super::events::{Kind, Line, Value};
use crate::report::trace::{TraceWriter, Track};

/// Far deeper than the runtime's phases nest. Spans that are never ended stop here.
const MAX_OPEN_SPANS: usize = 256;
/// More than the runtime's limit on domains, so that track numbers never collide.
const DOMAINS: u32 = 4097;

pub struct Timeline<W> {
    trace: TraceWriter<W>,
    /// Outermost first, by pid and track.
    open: HashMap<(u32, u32), Vec<OpenSpan>>,
}

struct OpenSpan {
    id: Option<u16>,
    start_ns: u64,
}

impl<W: Write> Timeline<W> {
    pub fn new(out: W) -> io::Result<Self> {
        Ok(Self { trace: TraceWriter::new(out)?, open: HashMap::default() })
    }

    pub fn add(&mut self, line: &Line) -> io::Result<()> {
        let (pid, domain) = (line.pid.unwrap_or(1), line.domain as u32);
        let Some(time_ns) = line.time_ns else {
            // A span whose end was lost must not be closed by a later one's.
            let of_process = self.open.iter_mut().filter(|((owner, _), _)| *owner == pid);
            let of_domain = of_process.filter(|((_, tid), _)| tid % DOMAINS == domain + 1);
            of_domain.for_each(|(_, spans)| spans.clear());
            return Ok(());
        };
        let unnamed = || format!("id {}", line.id.unwrap_or_default()).into();
        let name = line.name.clone().unwrap_or_else(unnamed);
        if let (Kind::Counter | Kind::User, Some(Value::Number(value))) = (line.kind, &line.value) {
            let name = format!("{name} (domain {domain})");
            return self.trace.counter(pid, &name, time_ns, *value as f64);
        }

        let is_user = matches!(line.kind, Kind::User | Kind::UserBegin | Kind::UserEnd);
        let lane = line.id.filter(|_| is_user).map_or(0, |id| u32::from(id) + 1);
        let track = Track { pid, tid: lane * DOMAINS + domain + 1 };
        if !self.open.contains_key(&(pid, track.tid)) {
            let title = if is_user { &name } else { "runtime" };
            self.trace.name_track(track, &format!("domain {domain}: {title}"))?;
        }
        let open = self.open.entry((pid, track.tid)).or_default();
        let start_ns = match line.kind {
            Kind::Begin | Kind::UserBegin => {
                if open.len() < MAX_OPEN_SPANS {
                    open.push(OpenSpan { id: line.id, start_ns: time_ns });
                }
                return Ok(());
            }
            Kind::End | Kind::UserEnd => {
                let Some(at) = open.iter().rposition(|span| span.id == line.id) else {
                    return Ok(());
                };
                open.split_off(at)[0].start_ns
            }
            Kind::Lifecycle | Kind::User => time_ns,
            _ => return Ok(()),
        };
        self.trace.span(track, &name, start_ns..time_ns, serde_json::Map::new())
    }

    pub fn finish(self) -> io::Result<()> {
        self.trace.finish()
    }
}
