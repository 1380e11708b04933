//! Where `tally gc` writes events and summaries.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Format;
use crate::event::json::Json;
use crate::report::ocaml::events::Line;
use crate::report::ocaml::gc::GcSummary;
use crate::report::ocaml::timeline::Timeline;

const BUFFER_BYTES: usize = 64 << 10;

pub struct Outputs {
    out: File,
    /// Whole lines that are yet to be written.
    text: Vec<u8>,
    is_json: bool,
    lists_events: bool,
    timeline: Option<Timeline<BufWriter<File>>>,
    /// The first failure to write an event, kept for the next flush.
    status: io::Result<()>,
}

impl Outputs {
    pub fn create(format: &Format, input: Option<&Path>) -> Result<Self> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let create = |path: &Path| {
            let is_input = input.is_some_and(|input| identity(input) == identity(path));
            ensure!(!is_input, "{} is the file being read", path.display());
            File::create(path).with_context(|| format!("cannot create {}", path.display()))
        };
        let out = match &format.output {
            Some(path) => create(path)?,
            None => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let trace = format.trace.as_deref().map(create).transpose()?;
        Ok(Self {
            out,
            text: Vec::new(),
            is_json: format.json,
            lists_events: format.events,
            timeline: trace.map(BufWriter::new).map(Timeline::new).transpose()?,
            status: Ok(()),
        })
    }

    pub fn wants_events(&self) -> bool {
        self.lists_events || self.timeline.is_some()
    }

    pub fn event(&mut self, line: &Line) {
        if self.status.is_ok() && self.lists_events {
            line.write(&mut Json::new(&mut self.text));
            self.text.push(b'\n');
            if self.text.len() >= BUFFER_BYTES {
                self.status = self.flush();
            }
        }
        if let (Ok(()), Some(timeline)) = (&self.status, &mut self.timeline) {
            self.status = timeline.add(line);
        }
    }

    pub fn summary(&mut self, summary: &GcSummary) -> io::Result<()> {
        match (self.lists_events, self.is_json) {
            (true, _) => Ok(()),
            (_, true) => writeln!(self.text, "{}", serde_json::to_string(summary)?),
            _ => summary.print(&mut self.text),
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.status, Ok(()))?;
        self.out.write_all(self.text.drain(..).as_slice())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.timeline.map_or(Ok(()), Timeline::finish)
    }
}
