//! The arguments that add OCaml's figures to `watch` and `run`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::event::Consumer;
use crate::source::ocaml::scratch::Scratch;
use crate::source::ocaml::watch::{Settings, WithGc};

/// An agent must stop promptly, while a command's figures are what its user is waiting for.
const GRACE_OF_WATCH: Duration = Duration::from_millis(500);
const GRACE_OF_RUN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "OCaml")]
pub struct OcamlArgs {
    /// Add the GC figures of OCaml 5 programs, from the ring files that they write
    #[arg(long)]
    ocaml: bool,

    /// Also look here for the rings of programs that have ended (implies --ocaml; repeatable)
    #[arg(long, value_name = "DIR")]
    ocaml_dir: Vec<PathBuf>,
}

impl OcamlArgs {
    pub fn is_on(&self) -> bool {
        self.ocaml || !self.ocaml_dir.is_empty()
    }

    /// Makes the OCaml programs in a command's tree write rings, into the directory returned.
    pub fn turn_on_for(&self, command: &mut Command) -> Result<Option<Scratch>> {
        let scratch = self.is_on().then(Scratch::create).transpose()?;
        command.envs(scratch.iter().flat_map(Scratch::environment));
        Ok(scratch)
    }

    pub fn around<'a, C: Consumer>(
        &self,
        next: &'a mut C,
        interval: Duration,
        scratch: Option<&Scratch>,
    ) -> WithGc<'a, C> {
        let scratch = scratch.map(|scratch| scratch.path().into());
        let grace = if scratch.is_some() { GRACE_OF_RUN } else { GRACE_OF_WATCH };
        let settings = Settings { directories: self.ocaml_dir.clone(), scratch, interval, grace };
        WithGc::new(next, self.is_on().then_some(settings))
    }
}
