//! A running `tally watch`.

use std::io::BufRead;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::stream::json_line;
use crate::{Cgroup, DEADLINE, Guard, Record, Stream, watch};

/// An agent whose stdout is being collected. Dropping it kills it.
pub struct Agent {
    pub process: Guard,
    lines: Receiver<Vec<u8>>,
    records: Vec<Value>,
    stderr: NamedTempFile,
}

impl Agent {
    /// Starts `tally watch --cgroup …` with these further space-separated options.
    pub fn watch(cgroup: &Cgroup, options: &str) -> Self {
        Self::start(&mut watch(cgroup, options))
    }

    /// Starts a command that streams records to stdout, and waits for `start`.
    pub fn start(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().expect("create a file for stderr");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        let mut process = Guard::spawn(command);
        let mut stdout = process.take_stdout();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = Vec::new();
            while stdout.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                let _ = sender.send(std::mem::take(&mut line));
            }
        });
        let mut agent = Self { process, lines, records: Vec::new(), stderr };
        agent.wait_for("the first line", |_| true);
        agent
    }

    /// The first record, past or to come, that `wanted` accepts. It is shown each record once.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        let deadline = Instant::now() + DEADLINE;
        let mut next = 0;
        while next < self.records.len() || self.receive(what, deadline) {
            if wanted(&self.records[next]) {
                return self.records[next].clone();
            }
            next += 1;
        }
        panic!("the agent ended before {what}: {}", self.stderr());
    }

    /// Waits until `wanted` has accepted `count` records.
    #[track_caller]
    pub fn wait_for_many(&mut self, what: &str, count: usize, wanted: impl Fn(&Value) -> bool) {
        let mut seen = 0;
        self.wait_for(what, |record| {
            seen += usize::from(wanted(record));
            seen == count
        });
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self, pid: u32) -> Value {
        self.wait_for("an exit", |record| record.is("exit") && record["pid"] == pid)
    }

    #[track_caller]
    pub fn wait_for_sample(&mut self, pid: u32) -> Value {
        self.wait_for("a sample", |record| record.is("sample") && record["pid"] == pid)
    }

    /// Stops the agent with SIGSTOP: the probes go on, and nothing drains their rings.
    pub fn pause(&self) {
        self.process.pause();
    }

    pub fn resume(&self) {
        self.process.resume();
    }

    /// What it has printed to stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.stderr.path()).unwrap()).into_owned()
    }

    /// Sends SIGTERM, then does as [`finish`](Self::finish).
    #[track_caller]
    pub fn stop(self) -> Stream {
        self.process.signal(Signal::SIGTERM);
        self.finish()
    }

    /// Waits for it to end with success, and gives all that it wrote.
    #[track_caller]
    pub fn finish(mut self) -> Stream {
        let deadline = Instant::now() + DEADLINE;
        while self.receive("the end of its output", deadline) {}
        let status = self.process.wait().status;
        assert!(status.success(), "the agent ended with {status}: {}", self.stderr());
        eprint!("{}", self.stderr());
        Stream::new(self.records)
    }

    /// Takes in one more record; false at the end of the output.
    #[track_caller]
    fn receive(&mut self, what: &str, deadline: Instant) -> bool {
        let left = deadline.checked_duration_since(Instant::now());
        match left.map_or(Err(RecvTimeoutError::Timeout), |left| self.lines.recv_timeout(left)) {
            Ok(line) => self.records.push(json_line(&line)),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => {
                let latest = &self.records[self.records.len().saturating_sub(3)..];
                panic!("timed out waiting for {what}, after {latest:?}: {}", self.stderr());
            }
        }
        true
    }
}
