//! A scratch cgroup, which bounds both what the agent sees and what a test leaves behind.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use crate::check::eventually;
use crate::{Guard, Usage, json_lines, wait_until, workload, workload_path};

/// A cgroup v2 directory. Dropping it kills everything inside and removes it.
pub struct Cgroup {
    path: PathBuf,
}

impl Cgroup {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::ending_in("")
    }

    /// A cgroup named as systemd's slices are, so that those below it can be units.
    pub fn slice() -> Self {
        Self::ending_in(".slice")
    }

    fn ending_in(suffix: &str) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        Self::create(
            Self::mount().join(format!("tally-test-{}-{number}{suffix}", std::process::id())),
        )
    }

    /// A cgroup below this one, at any depth.
    pub fn child(&self, relative: &str) -> Self {
        Self::create(self.path.join(relative))
    }

    fn create(path: PathBuf) -> Self {
        fs::create_dir_all(&path)
            .unwrap_or_else(|error| panic!("{}: {error}; this test needs root", path.display()));
        Self { path }
    }

    /// Where cgroup v2 is mounted.
    pub fn mount() -> PathBuf {
        let mounts = fs::read_to_string("/proc/self/mounts").expect("read the mount table");
        let mount = mounts.lines().find_map(|line| {
            let fields: Vec<_> = line.split(' ').collect();
            (fields[2] == "cgroup2").then(|| fields[1].into())
        });
        mount.expect("this test needs a cgroup v2 mount")
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path as records give it.
    pub fn name(&self) -> String {
        format!("/{}", self.path.strip_prefix(Self::mount()).unwrap().display())
    }

    /// Moves a live process in.
    pub fn adopt(&self, pid: u32) {
        fs::write(self.path.join("cgroup.procs"), pid.to_string()).expect("move a process");
    }

    /// Makes `command` move in between its fork and its exec.
    pub fn enclose<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let procs = File::options().write(true).open(self.path.join("cgroup.procs")).unwrap();
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe { command.pre_exec(move || (&procs).write_all(b"0")) }
    }

    /// Starts `command` inside, with pipes for its stdin and stdout.
    #[track_caller]
    pub fn spawn(&self, command: &mut Command) -> Guard {
        Guard::piped(self.enclose(command))
    }

    /// Runs `command` inside to its end, whatever its status.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Usage {
        self.spawn(command).wait()
    }

    /// Runs `command` inside, expects success, and gives the JSON lines that it printed.
    #[track_caller]
    pub fn run_json(&self, command: &mut Command) -> Vec<Value> {
        let mut process = self.spawn(command);
        let mut output = Vec::new();
        process.take_stdout().read_to_end(&mut output).expect("read its output");
        let status = process.wait().status;
        assert!(status.success(), "{command:?}: {status}");
        json_lines(&output)
    }

    /// Runs `workload` with these arguments inside from its first instruction to its last, so that
    /// [`cpu_ns`](Self::cpu_ns) is exact. Gives its JSON lines, then its `wait4` figures.
    #[track_caller]
    pub fn run_whole(&self, arguments: &str) -> Vec<Value> {
        let mut command = workload("start --cgroup");
        command.arg(&self.path).arg("--").arg(workload_path()).args(arguments.split_whitespace());
        let output = command.stderr(Stdio::inherit()).output().expect("run the workload");
        assert!(output.status.success(), "{command:?}: {}", output.status);
        json_lines(&output.stdout)
    }

    /// The CPU time of all that ever ran inside, from `cpu.stat`.
    pub fn cpu_ns(&self) -> u64 {
        let stat = fs::read_to_string(self.path.join("cpu.stat")).expect("read cpu.stat");
        let usage = stat.lines().find_map(|line| line.strip_prefix("usage_usec "));
        usage.expect("usage_usec").parse::<u64>().unwrap() * 1000
    }

    /// Waits for the last process inside to end.
    #[track_caller]
    pub fn wait_until_empty(&self) {
        let events = self.path.join("cgroup.events");
        wait_until("the cgroup is empty", || {
            fs::read_to_string(&events).unwrap().contains("populated 0")
        });
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // Removal fails until the killed processes have ended.
        let removed = eventually(|| {
            let _ = fs::write(self.path.join("cgroup.kill"), "1");
            remove_tree(&self.path).is_ok() || !self.path.exists()
        });
        assert!(removed || std::thread::panicking(), "cannot remove {}", self.path.display());
    }
}

fn remove_tree(path: &Path) -> io::Result<()> {
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_tree(&entry.path())?;
        }
    }
    fs::remove_dir(path)
}
