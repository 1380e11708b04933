//! A running tracer whose output is read line by line and never kept, since a peer may print other
//! programs' arguments.

use std::io::BufRead;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use tally_tests::Guard;

use super::Footprint;

/// `T` is what is gathered from the lines.
pub struct Tracer<T> {
    pub process: Guard,
    first_line: Receiver<()>,
    reader: JoinHandle<T>,
}

impl<T: Default + Send + 'static> Tracer<T> {
    pub fn spawn(
        command: &mut Command,
        mut read: impl FnMut(&mut T, &str) + Send + 'static,
    ) -> Self {
        let mut process = Guard::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()));
        let mut output = std::io::BufReader::with_capacity(1 << 20, process.take_stdout());
        let (announce, first_line) = mpsc::channel();
        let reader = thread::spawn(move || {
            let (mut gathered, mut line, mut announce) = (T::default(), Vec::new(), Some(announce));
            while output.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                announce.take().map(|announce| announce.send(()));
                read(&mut gathered, &String::from_utf8_lossy(&line));
                line.clear();
            }
            gathered
        });
        Self { process, first_line, reader }
    }

    /// Starts tally, and waits for its `start` record.
    pub fn start(
        command: &mut Command,
        read: impl FnMut(&mut T, &str) + Send + 'static,
    ) -> Result<Self> {
        let tracer = Self::spawn(command, read);
        tracer.first_line.recv_timeout(Duration::from_secs(30)).context("it did not start")?;
        Ok(tracer)
    }

    pub fn stop(mut self) -> Result<T> {
        ensure!(self.process.is_running(), "it ended early: {}", self.process.wait().status);
        self.process.signal(Signal::SIGINT);
        self.process.wait();
        Ok(self.reader.join().expect("reading does not panic"))
    }
}

impl<T> Tracer<T> {
    pub fn footprint(&self) -> Footprint {
        Footprint(self.process.pid())
    }

    /// Its own CPU time plus its probes' run time, in seconds so far.
    pub fn cost(&self) -> Result<[f64; 2]> {
        let clock = clock_getcpuclockid(Pid::from_raw(self.process.pid() as i32))?;
        let probes_ns = self.footprint().bpf_total("prog_id", "run_time_ns")?;
        Ok([Duration::from(clock.now()?).as_secs_f64(), probes_ns as f64 / 1e9])
    }
}

impl Tracer<()> {
    /// Starts tally with its records thrown away.
    pub fn unread(command: &mut Command) -> Result<Self> {
        Self::start(command, |(), _| {})
    }

    /// The kernel times BPF programs for as long as the result is kept. That slows them, so it is
    /// off while a slow-down is measured.
    pub fn time_probes() -> Result<OwnedFd> {
        const BPF_ENABLE_STATS: libc::c_long = 32;
        let run_time = 0u32;
        // SAFETY: the command reads one u32, and returns a new descriptor.
        let fd = unsafe { libc::syscall(libc::SYS_bpf, BPF_ENABLE_STATS, &raw const run_time, 4) };
        ensure!(fd >= 0, "cannot time probes: {}", std::io::Error::last_os_error());
        // SAFETY: nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
    }
}
