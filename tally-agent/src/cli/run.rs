//! `tally run`: accounts for one command and everything that it starts.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use super::ocaml::OcamlArgs;
use super::output::OutputArgs;
use super::trace::ProbeArgs;
use crate::event::{Consumer, Record};
use crate::launch::{Account, Signals, Survivors};
use crate::output::Output;
use crate::pipeline::{self, Agent};
use crate::probe::Tree;
use crate::report::Summary;
use crate::report::view::grid::screen_width;
use crate::sink::{LogFile, inherited};

// As `env` and the shells use them.
const TALLY_FAILED: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: u8 = 128;

#[derive(clap::Args)]
pub struct Args {
    /// Write the records to this file, replacing what it holds
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Run the command, and open the file, as this user [default: whoever invoked sudo]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,

    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    probes: ProbeArgs,

    #[command(flatten)]
    records: OutputArgs,

    #[command(flatten)]
    ocaml: OcamlArgs,
}

impl Args {
    pub fn run(self) -> ExitCode {
        ExitCode::from(self.account_for_command().unwrap_or_else(|error| {
            log::error!("{error:#}");
            TALLY_FAILED
        }))
    }

    fn account_for_command(&self) -> Result<u8> {
        let (account, records) = (Account::choose(self.user.as_deref())?, self.records.settings()?);
        let agent = Agent::attach(self.probes.settings(Tree::Children))?;
        let file = self.output.as_deref().map(|path| create(path, account.as_ref())).transpose()?;
        let signals = Signals::block()?;
        let output = file.map(|file| Output::to_file(file, records)).transpose()?;
        let mut results = Results { output, ..Results::default() };

        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        account.inspect(|account| account.assign(&mut command));
        let rings = self.ocaml.turn_on_for(&mut command)?;
        let mut with_gc =
            self.ocaml.around(&mut results, self.probes.sample_interval, rings.as_ref());
        let ((started, start), (ended, end)) = (oneshot::channel(), oneshot::channel::<()>());
        let tracing = agent.run(&mut with_gc, async {
            _ = started.send(());
            _ = end.await;
        });
        // The command is seen to its end even if the agent fails meanwhile.
        let running = async {
            let _ended = ended;
            start.await.ok()?;
            Some(match signals.spawn(&mut command) {
                Ok(child) => Ok(signals.wait(child).await),
                Err(error) => Err(error),
            })
        };
        let (traced, ran) = pipeline::runtime()?.block_on(async { tokio::join!(tracing, running) });
        traced.and(with_gc.finish())?;
        if let Some(rings) = rings.filter(|_| !results.survivors.is_empty()) {
            rings.leave();
        }
        results.output.take().map(Output::finish).transpose()?;

        match ran.expect("the agent started, so the command was tried") {
            Ok(status) => {
                // A closed stderr must not hide the command's status.
                _ = results.summary.print(&mut io::stderr().lock(), screen_width(io::stderr()));
                if !results.survivors.is_empty() {
                    log::warn!("{}", results.survivors);
                }
                Ok(shell_status(status?))
            }
            Err(error) => {
                log::error!("cannot run {}: {error}", self.command[0].display());
                Ok(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN })
            }
        }
    }
}

fn create(path: &Path, account: Option<&Account>) -> Result<File> {
    if let Some(file) = inherited(path)? {
        return Ok(file);
    }
    let named = LogFile { path: path.into(), mode: None, group: None, rotation: None };
    let open = || named.open().with_context(|| format!("cannot open {}", path.display()));
    let file = account.map_or_else(open, |account| account.act(open))?;
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    Ok(file)
}

pub(super) fn shell_status(status: ExitStatus) -> u8 {
    let by_signal = status.signal().map(|signal| KILLED_BY_SIGNAL + signal as u8);
    by_signal.or(status.code().map(|code| code as u8)).unwrap_or(TALLY_FAILED)
}

#[derive(Default)]
struct Results {
    output: Option<Output>,
    summary: Summary,
    survivors: Survivors,
}

impl Consumer for Results {
    fn accept(&mut self, record: &Record) {
        self.summary.accept(record);
        self.survivors.accept(record);
        if let Some(output) = &mut self.output {
            output.accept(record);
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.output.as_mut().map_or(Ok(()), Output::flush)
    }
}
