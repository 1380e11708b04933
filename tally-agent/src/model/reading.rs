//! What the model asks of /proc, and what comes back.

use tally_common::message::ProcessKey;

use crate::event::{Smaps, Text};
use crate::source::proc::Sizes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub process: ProcessKey,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// To have smaps for the exit, if the process has become this large.
    Look { smaps_from_bytes: u64 },
    /// To complete a sample. `with_image` is for a process whose exec the probes did not see.
    Sample { with_image: bool },
}

#[derive(Clone, Debug)]
pub struct Reading {
    pub request: Request,
    /// When the reading ended, by the boot clock.
    pub at_ns: u64,
    pub sizes: Option<Sizes>,
    pub smaps: Option<Smaps>,
    pub smaps_skipped: bool,
    pub image: Option<FoundImage>,
}

#[derive(Clone, Debug)]
pub struct FoundImage {
    pub exe: Option<Text>,
    pub cwd: Option<Text>,
    /// The arguments, and whether they are only a prefix.
    pub cmdline: Option<(Vec<u8>, bool)>,
}

impl Reading {
    pub fn unanswered(request: Request) -> Self {
        Self { request, at_ns: 0, sizes: None, smaps: None, smaps_skipped: false, image: None }
    }
}
