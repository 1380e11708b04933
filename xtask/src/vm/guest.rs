//! A throwaway machine that runs one shell script.

use super::kernel::Kernel;
use super::{disk, qemu};
use anyhow::Result;
use std::path::PathBuf;
use std::time::Duration;

/// An emulated machine with no network. It has dash, coreutils and busybox on an ext4 disk.
#[derive(Clone)]
pub struct Guest {
    pub kernel: Kernel,
    pub cpus: u32,
    /// Added to the kernel's command line. After `init=…`, that program must run `/guest/job`.
    pub kernel_args: Vec<String>,
    /// Debian packages to unpack onto the disk, with their dependencies.
    pub packages: Vec<String>,
    /// Each a file or directory of the host, and its absolute path in the guest.
    pub files: Vec<(PathBuf, PathBuf)>,
    pub timeout: Duration,
    /// Printed before each line of output, to tell guests apart.
    pub prefix: String,
}

pub struct Outcome {
    /// The script's exit status. There is none if the guest crashed or ran out of time.
    pub verdict: Option<u8>,
    /// All that the console showed.
    pub lines: Vec<String>,
}

impl Outcome {
    pub fn check(&self) -> Result<()> {
        match self.verdict {
            Some(0) => Ok(()),
            Some(status) => anyhow::bail!("the guest's script ended with status {status}"),
            None => anyhow::bail!("the guest crashed or hung, and gave no verdict"),
        }
    }
}

impl Guest {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            cpus: 2,
            kernel_args: Vec::new(),
            packages: Vec::new(),
            files: Vec::new(),
            timeout: Duration::from_secs(15 * 60),
            prefix: String::new(),
        }
    }

    /// Puts a program on the guest's PATH.
    pub fn add_program(&mut self, name: &str, path: impl Into<PathBuf>) {
        self.files.push((path.into(), format!("/usr/local/bin/{name}").into()));
    }

    /// Boots, runs `script` as root in `/root`, and prints the console as it goes.
    pub fn run(&self, script: &str) -> Result<Outcome> {
        let disk = disk::make(self, script)?;
        qemu::boot(self, disk.path())
    }
}
