//! The line that `tally run --ocaml` adds to its summary.

use crate::event::{Body, Exit, Record, Text};
use crate::report::units::{counted, duration};

#[derive(Default)]
pub struct GcTotals {
    programs: u64,
    partial: u64,
    gc_ns: u64,
    /// With the name of its program.
    longest_pause_ns: Option<(u64, Text)>,
}

impl GcTotals {
    pub fn add(&mut self, record: &Record) {
        let Body::Exit(Exit { gc: Some(gc), identity, .. }) = &record.body else { return };
        self.programs += 1;
        self.partial += u64::from(gc.partial);
        self.gc_ns = self.gc_ns.saturating_add(gc.gc_ns.unwrap_or(0));
        let pause = gc.pause_max_ns.map(|ns| (ns, identity.comm.clone()));
        self.longest_pause_ns = self.longest_pause_ns.take().max(pause);
    }

    /// `None` if no OCaml program has ended.
    pub fn line(&self) -> Option<String> {
        let programs = counted(self.programs, "program");
        let mut line = format!("OCaml GC: {} in {programs}", duration(self.gc_ns));
        if let Some((ns, comm)) = &self.longest_pause_ns {
            line += &format!(", longest pause {} in {comm}", duration(*ns));
        }
        if self.partial > 0 {
            line += &format!(", partial for {}", self.partial);
        }
        (self.programs > 0).then_some(line)
    }
}
