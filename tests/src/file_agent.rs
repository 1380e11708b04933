//! A running `tally watch -o FILE`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::Signal;

use crate::{Cgroup, Guard, tally, wait_until};

/// `tally watch --cgroup …` with these further space-separated options.
pub fn watch(cgroup: &Cgroup, options: &str) -> Command {
    let mut command = tally();
    command.arg("watch").arg("--cgroup").arg(cgroup.path()).args(options.split_whitespace());
    command
}

/// An agent that writes to a file. Dropping it kills it.
pub struct FileAgent {
    pub process: Guard,
    path: PathBuf,
}

impl FileAgent {
    /// Starts [`watch`] with `-o`, and waits for the file to grow.
    pub fn watch(cgroup: &Cgroup, path: &Path, options: &str) -> Self {
        Self::start(watch(cgroup, options).arg("-o").arg(path), path)
    }

    /// Starts a command that writes records to `path`, and waits for the file to grow.
    pub fn start(command: &mut Command, path: &Path) -> Self {
        let size = || path.metadata().map_or(0, |status| status.len());
        let before = size();
        let mut process = Guard::spawn(command);
        wait_until("the agent writes", || size() > before || !process.is_running());
        Self { process, path: path.into() }
    }

    /// Waits until the file that now has the name holds `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(text, || fs::read_to_string(&self.path).is_ok_and(|all| all.contains(text)));
    }

    /// Runs a process in `cgroup`, and waits for its exit to be in the file.
    #[track_caller]
    pub fn witness(&self, cgroup: &Cgroup) {
        let pid = cgroup.run(&mut Command::new("true")).pid;
        self.wait_for(&format!(r#""pid":{pid},"#));
    }

    /// Sends SIGTERM, and expects success.
    #[track_caller]
    pub fn stop(mut self) {
        self.process.signal(Signal::SIGTERM);
        let status = self.process.wait().status;
        assert!(status.success(), "the agent ended with {status}");
    }
}
