//! `tally taskstats`: the kernel's own accounting structs, from a dump or live.

mod listen;
mod printer;
mod read;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Convert a dump, as `getdelays -w` or `listen --raw` writes it, to JSON lines
    Read(read::Args),
    /// Print a struct for every thread that exits on this host (needs root, but no BPF)
    Listen(listen::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Read(args) => args.run()?,
            Self::Listen(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
