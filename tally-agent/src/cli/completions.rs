//! What is made from the command line's own definition: completions, manual pages, a config file.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::{Cli, config};

#[derive(clap::Args)]
pub struct Args {
    /// The shell to complete for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut tally = Cli::command().bin_name("tally");
        tally.build();
        self.shell.try_generate(&tally, &mut stdout())?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Subcommand)]
pub enum Generate {
    /// Print a config file for `watch` that describes every key and sets none
    Config,
    /// Write a manual page for each command into a directory
    Man { directory: PathBuf },
}

impl Generate {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Config => stdout().write_all(config::template(Cli::command()).as_bytes())?,
            Self::Man { directory } => std::fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &directory))
                .with_context(|| format!("cannot write to {}", directory.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
