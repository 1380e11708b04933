//! `tally taskstats listen`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;

use super::printer::{PrintArgs, Printer};
use crate::sink::LogFile;
use crate::source::taskstats::{Listener, Record};

/// A wake-up for each exit would cost more than all the rest, so the queue is read on a timer.
const INTERVAL_MS: u8 = 100;

/// A storm cannot keep one round going past a signal.
const LONGEST_ROUND: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Also append the structs to FILE, as a dump for `tally taskstats read`
    #[arg(long, value_name = "FILE")]
    raw: Option<PathBuf>,

    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,

    /// The most that the kernel may queue, at about 2 KiB an exit
    #[arg(long, value_name = "SIZE", default_value = "64MiB")]
    queue_size: ByteSize,

    #[command(flatten)]
    print: PrintArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let stop = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
        stop.thread_block()?;
        let stop = SignalFd::new(&stop)?;
        let mut listener = Listener::open(self.queue_size.as_u64() as usize)?;
        let mut raw = self.raw.map(open_dump).transpose()?;
        let mut printer = Printer::new(&self.print, false)?;
        printer.go_live(listener.version())?;
        log::debug!("listening for taskstats of version {}", listener.version());

        let (began, mut stopping) = (Instant::now(), false);
        while !stopping {
            let mut signals = [PollFd::new(stop.as_fd(), PollFlags::POLLIN)];
            stopping = poll(&mut signals, PollTimeout::from(INTERVAL_MS))? > 0
                || self.duration.is_some_and(|duration| began.elapsed() >= duration);
            if stopping {
                listener.deregister()?;
            }
            let mut each = |record: Record| {
                let dumped = raw.as_mut().map(|raw| raw.write_all(record.raw()));
                dumped.transpose().context("cannot write the dump")?;
                printer.print(record)
            };
            let round = Instant::now();
            while (stopping || round.elapsed() < LONGEST_ROUND) && listener.receive(&mut each)? {}
            raw.as_mut().map(Write::flush).transpose().context("cannot write the dump")?;
            printer.lost(listener.take_lost()?);
            printer.flush()?;
        }
        printer.finish()
    }
}

fn open_dump(path: PathBuf) -> Result<BufWriter<File>> {
    let dump = LogFile { path, mode: None, group: None, rotation: None };
    let file = dump.open().with_context(|| format!("cannot open {}", dump.path.display()))?;
    Ok(BufWriter::new(file))
}
