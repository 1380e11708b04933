//! `tally gc`

mod follow;
mod outputs;
mod session;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use outputs::Outputs;
use session::Session;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("ring").required(true))]
pub struct GcArgs {
    /// A PID.events file, read as far as it has been written
    #[arg(group = "ring")]
    file: Option<PathBuf>,

    /// Follow this process until it ends, or until Ctrl-C
    #[arg(long, group = "ring")]
    pid: Option<u32>,

    /// Run this command, and follow every OCaml program in its tree
    #[arg(last = true, group = "ring", value_name = "CMD")]
    command: Vec<OsString>,

    /// Stop following --pid after this long; 0s reads only what its rings hold now
    #[arg(long, conflicts_with_all = ["file", "command"], value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
struct Format {
    /// Print each program's summary as a line of JSON
    #[arg(long)]
    json: bool,

    /// Print every event as a line of JSON, instead of a summary
    #[arg(long)]
    events: bool,

    /// Also write a timeline for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Write here instead of stdout, which CMD shares
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl GcArgs {
    pub fn run(self) -> Result<ExitCode> {
        let session = match (&self.file, self.pid) {
            (Some(path), _) => Some(Session::of_file(path)?),
            (_, Some(pid)) => Some(Session::of_process(pid)?),
            _ => None,
        };
        let mut outputs = Outputs::create(&self.format, self.file.as_deref())?;
        let mut status = ExitCode::SUCCESS;
        match (session, self.pid) {
            (Some(session), None) => session.finish(&mut outputs)?,
            (Some(session), Some(_)) => follow::process(session, self.duration, &mut outputs)?,
            (None, _) => status = follow::command(&self.command, &mut outputs)?,
        }
        outputs.finish()?;
        Ok(status)
    }
}
