//! `tally snapshot`: one `sample` per live process, from /proc alone.

mod lines;
mod parallel;
mod rusage;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::privacy::PrivacyArgs;
use crate::encode::{Encoder, Format};
use crate::event::Sample;
use crate::source::proc::{Proc, Sampler, is_gone};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["pids", "all"]).required(true))]
pub struct Args {
    /// The processes to sample
    #[arg(value_name = "PID", value_delimiter = ',')]
    pids: Vec<u32>,

    /// Sample every process, without the smaps of those so large that reading it stalls them
    #[arg(long)]
    all: bool,

    /// Add each mapping's sizes
    #[arg(long)]
    mappings: bool,

    /// Print the classic 24 resource-usage fields instead of a sample
    #[arg(long)]
    rusage: bool,

    /// The records' `host` [default: this host's name]
    #[arg(long, value_name = "NAME")]
    host_name: Option<String>,

    #[command(flatten)]
    privacy: PrivacyArgs,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let proc = Proc::default();
        let pids = if self.all { proc.pids().context("cannot list /proc")? } else { self.pids };
        let new_reader = || {
            let (proc, policy) = (&proc, self.privacy.policy());
            let mut sampler = Sampler::new(proc.clone(), policy, !self.all);
            move |pid| {
                let sample = sampler.sample(pid);
                let has_smaps = matches!(sample, Ok(Some(Sample { smaps: Some(_), .. })));
                let mappings = (self.mappings && has_smaps).then(|| proc.mappings(pid).ok());
                (sample, mappings.flatten())
            }
        };
        let mut encoder = Encoder::new(Format::Json, self.host_name.as_deref());
        let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let (mut status, mut unreadable) = (ExitCode::SUCCESS, 0);
        parallel::map(&pids, new_reader, |pid, (sample, mappings)| {
            match sample {
                Ok(Some(sample)) => {
                    unreadable += usize::from(sample.smaps.is_none() && !sample.smaps_skipped);
                    stdout.write_all(&lines::encode(
                        &mut encoder,
                        sample,
                        self.rusage,
                        mappings,
                    )?)?;
                }
                Ok(None) if self.all => {}
                Err(error) if self.all && is_out_of_sight(&error) => {}
                failed => {
                    log::error!("pid {pid}: {}", explain(failed));
                    status = ExitCode::FAILURE;
                }
            }
            Ok(())
        })?;
        stdout.flush()?;
        if unreadable > 0 {
            log::warn!(
                "no right to read the smaps, exe, cwd and I/O of {unreadable} of these processes; run as root"
            );
        }
        Ok(status)
    }
}

/// It has ended, or `hidepid` hides it.
fn is_out_of_sight(error: &anyhow::Error) -> bool {
    let is_hidden = |error: &io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    error.downcast_ref().is_some_and(|error| is_gone(error) || is_hidden(error))
}

fn explain(failed: Result<Option<Sample>>) -> String {
    match failed {
        Ok(_) => "it is a kernel thread".into(),
        Err(error) if error.downcast_ref().is_some_and(is_gone) => "no such live process".into(),
        Err(error) => format!("{error:#}"),
    }
}
