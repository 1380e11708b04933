//! The timeline as a trace for Perfetto.

use std::io::{self, Write};

use serde::Serialize;

use crate::report::fold::{Details, Timeline};
use crate::report::trace::{TraceWriter, Track};

const PID: u32 = 1;

#[derive(Serialize)]
struct Args<'a> {
    host: &'a str,
    cpu_ns: u64,
    #[serde(flatten)]
    details: &'a Details,
}

pub fn write(out: impl Write, timeline: &Timeline) -> io::Result<()> {
    let mut trace = TraceWriter::new(out)?;
    trace.name_process(PID, &format!("processes from {}", timeline.origin))?;
    let track = |lane| Track { pid: PID, tid: PID + 1 + lane };
    let digits = timeline.lanes.to_string().len();
    for lane in 0..timeline.lanes {
        // Tracks are sorted by name.
        trace.name_track(track(lane), &format!("lane {lane:0digits$}"))?;
    }
    let mut shown = None;
    for (step, &cpus) in (0u64..).zip(timeline.cpus.iter().chain(&[0.0])) {
        if shown.replace(cpus) != Some(cpus) {
            trace.counter(PID, "CPUs in use", step.saturating_mul(timeline.step_ns), cpus)?;
        }
    }
    for bar in &timeline.bars {
        let args =
            Args { host: &bar.process.host, cpu_ns: bar.process.cpu_ns, details: bar.details };
        trace.span(track(bar.lane), &bar.process.comm, bar.time_ns.clone(), args)?;
    }
    trace.finish()
}
