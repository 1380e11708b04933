//! The descendants that are still running when the command has ended.

use std::collections::BTreeMap;
use std::fmt;

use crate::event::{Body, Consumer, Record, Text};
use crate::report::text::printable;

const NAMED: usize = 10;

/// By its last line the agent has sampled every live process, so these are the sampled ones
/// without an exit.
#[derive(Default)]
pub struct Survivors(BTreeMap<u32, Text>);

impl Survivors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Consumer for Survivors {
    fn accept(&mut self, record: &Record) {
        match &record.body {
            Body::Sample(sample) => {
                self.0.insert(sample.identity.pid, sample.identity.comm.clone())
            }
            Body::Exit(exit) => self.0.remove(&exit.identity.pid),
            _ => None,
        };
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Survivors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            self.0.iter().take(NAMED).map(|(pid, comm)| format!("{} ({pid})", printable(comm)));
        write!(
            f,
            "still running, and counted up to now: {}",
            names.collect::<Vec<_>>().join(", ")
        )?;
        match self.0.len().saturating_sub(NAMED) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
