//! The Trace Event JSON format, which Perfetto opens.

use std::io::{self, Write};

use serde::Serialize;

/// One row of a trace. The format calls it a thread, and a group of them a process.
#[derive(Clone, Copy, Debug)]
pub struct Track {
    pub pid: u32,
    pub tid: u32,
}

/// Streams events to a file. Spans on one track must nest or be apart.
///
/// Times are nanoseconds from any origin; one near the first event keeps their precision.
pub struct TraceWriter<W> {
    out: W,
    separator: &'static str,
}

#[derive(Serialize)]
struct Event<'a, A> {
    ph: char,
    name: &'a str,
    pid: u32,
    tid: u32,
    /// Microseconds, as is `dur`.
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    args: A,
}

impl<W: Write> TraceWriter<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { out, separator: "\n" })
    }

    /// Names the group of the tracks that have this `pid`.
    pub fn name_process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let args = serde_json::json!({ "name": name });
        self.write(Event { ph: 'M', name: "process_name", pid, tid: 0, ts: 0.0, dur: None, args })
    }

    pub fn name_track(&mut self, Track { pid, tid }: Track, name: &str) -> io::Result<()> {
        let args = serde_json::json!({ "name": name });
        self.write(Event { ph: 'M', name: "thread_name", pid, tid, ts: 0.0, dur: None, args })
    }

    /// A bar on a track. `args`, a struct or map, is shown when the bar is selected.
    pub fn span(
        &mut self,
        Track { pid, tid }: Track,
        name: &str,
        time_ns: std::ops::Range<u64>,
        args: impl Serialize,
    ) -> io::Result<()> {
        let dur = Some(micros(time_ns.end.saturating_sub(time_ns.start)));
        self.write(Event { ph: 'X', name, pid, tid, ts: micros(time_ns.start), dur, args })
    }

    /// A step of the graph that has this name.
    pub fn counter(&mut self, pid: u32, name: &str, time_ns: u64, value: f64) -> io::Result<()> {
        let args = serde_json::json!({ "value": value });
        self.write(Event { ph: 'C', name, pid, tid: 0, ts: micros(time_ns), dur: None, args })
    }

    /// Closes the JSON and flushes it.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.write_all(b"\n]}\n")?;
        self.out.flush()
    }

    fn write(&mut self, event: Event<impl Serialize>) -> io::Result<()> {
        self.out.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.out, &event)?)
    }
}

fn micros(ns: u64) -> f64 {
    ns as f64 / 1e3
}
