//! `tally watch`: the agent.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use super::ocaml::OcamlArgs;
use super::output::{FileArgs, OutputArgs};
use super::trace::TraceArgs;
use crate::output::Output;
use crate::pipeline::{self, Agent};

#[derive(clap::Args)]
pub struct Args {
    /// Stop after this long
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    trace: TraceArgs,

    #[command(flatten)]
    file: FileArgs,

    #[command(flatten)]
    records: OutputArgs,

    #[command(flatten)]
    ocaml: OcamlArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let agent = Agent::attach(self.trace.settings()?)?;
        let mut output = Output::new(self.file.open()?, self.records.settings()?)?;
        let mut with_gc = self.ocaml.around(&mut output, self.trace.probes.sample_interval, None);
        pipeline::runtime()?.block_on(async {
            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            let stop = async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    () = tokio::time::sleep(self.duration.unwrap_or(Duration::MAX)) => {}
                }
            };
            agent.run(&mut with_gc, stop).await
        })?;
        with_gc.finish()?;
        output.finish_unless(|| true)?;
        Ok(ExitCode::SUCCESS)
    }
}
