//! A child process that cannot outlive its test.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::{Usage, wait_until};

/// Kills its process when dropped. Descendants are the job of a [`Cgroup`](crate::Cgroup).
pub struct Guard {
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
    usage: Option<Usage>,
}

impl Guard {
    /// Starts `command` with the stdio that it has been given. It is killed if the calling thread
    /// ends, so also if the test program itself is killed.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        let program = command.get_program().to_owned();
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{program:?}: {error}"));
        Self { stdout: child.stdout.take().map(BufReader::new), child, usage: None }
    }

    /// Starts `command` with pipes for its stdin and stdout.
    #[track_caller]
    pub fn piped(command: &mut Command) -> Self {
        Self::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.usage.is_none(), "the process has been reaped");
        kill(Pid::from_raw(self.pid() as i32), signal).expect("send a signal");
    }

    /// Sends SIGSTOP and waits for it to take effect.
    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
        wait_until("the process stops", || self.status_field("State").starts_with('T'));
    }

    pub fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// The value of one line of /proc/PID/status.
    pub fn status_field(&self, key: &str) -> String {
        let status = std::fs::read(format!("/proc/{}/status", self.pid())).expect("read status");
        let status = String::from_utf8_lossy(&status);
        let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap_or_else(|| panic!("no {key} in {status}")).trim().to_owned()
    }

    /// A size in /proc/PID/status, such as `RssAnon`.
    pub fn status_bytes(&self, key: &str) -> u64 {
        self.status_field(key).trim_end_matches(" kB").parse::<u64>().expect("a size") * 1024
    }

    /// The next line of its stdout, without the newline.
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().expect("stdout is a pipe").read_line(&mut line).expect("read a line");
        assert!(line.pop() == Some('\n'), "its output ended: {:?}", self.wait().status);
        line
    }

    #[track_caller]
    pub fn read_json(&mut self) -> Value {
        let line = self.read_line();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line}"))
    }

    pub fn take_stdout(&mut self) -> BufReader<ChildStdout> {
        self.stdout.take().expect("stdout is a pipe")
    }

    pub fn write_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("stdin is a pipe");
        stdin.write_all(format!("{line}\n").as_bytes()).expect("write a line");
    }

    pub fn is_running(&mut self) -> bool {
        self.usage = self.usage.or_else(|| Usage::wait4(self.pid(), libc::WNOHANG));
        self.usage.is_none()
    }

    /// Closes its stdin, waits for it to end, and reaps it.
    #[track_caller]
    pub fn wait(&mut self) -> Usage {
        self.child.stdin = None;
        wait_until("the process ends", || !self.is_running());
        self.usage.unwrap()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.usage.is_none() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
