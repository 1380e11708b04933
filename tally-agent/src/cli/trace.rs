//! The arguments of every command that attaches the probes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::value_parser;

use super::privacy::PrivacyArgs;
use crate::model::argv::ArgvPolicy;
use crate::pipeline::Settings;
use crate::probe::{self, Faults, Tree};

/// Which processes to trace, and how.
#[derive(clap::Args, Clone, Debug)]
pub struct TraceArgs {
    /// Keep to this cgroup v2 directory and all below it
    #[arg(long, value_name = "DIR")]
    pub cgroup: Option<PathBuf>,

    /// Keep to this process and its descendants
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub pid: Option<u32>,

    #[command(flatten)]
    pub probes: ProbeArgs,
}

/// How to trace.
#[derive(clap::Args, Clone, Debug)]
pub struct ProbeArgs {
    /// How often to write a sample of each live process that has used CPU
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = sample_interval)]
    pub sample_interval: Duration,

    /// What to record of page faults, beyond their number
    #[arg(long, value_enum, default_value_t = Faults::Summary)]
    pub faults: Faults,

    /// Sample one page fault in N
    #[arg(long, value_name = "N", default_value_t = probe::Settings::DEFAULT_FAULT_PERIOD)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub fault_period: u32,

    /// Size of the kernel's ring of forks, execs and exits [default: 2MiB per CPU, 4 to 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = ring_size)]
    pub ring_size: Option<u32>,

    /// How many threads can be tracked at once [default: 16384 per CPU, 32768 to 262144]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 22))]
    pub max_tasks: Option<u32>,

    #[command(flatten)]
    pub privacy: PrivacyArgs,
}

impl TraceArgs {
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.probes.settings(self.pid.map_or(Tree::Any, Tree::Pid));
        settings.probes.cgroup = self.cgroup.clone();
        Ok(settings)
    }
}

impl ProbeArgs {
    pub fn settings(&self, tree: Tree) -> Settings {
        let argv_policy = self.privacy.policy();
        let probes = probe::Settings {
            cgroup: None,
            tree,
            faults: self.faults,
            fault_period: self.fault_period,
            capture_argv: !matches!(argv_policy, ArgvPolicy::Omit),
            ring_bytes: self.ring_size,
            max_tasks: self.max_tasks,
        };
        Settings { probes, argv_policy, sample_interval: self.sample_interval }
    }
}

fn sample_interval(text: &str) -> Result<Duration> {
    let interval = humantime::parse_duration(text)?;
    ensure!(interval >= Duration::from_millis(100), "the least is 100ms");
    Ok(interval)
}

fn ring_size(text: &str) -> Result<u32> {
    let size: ByteSize = text.parse().map_err(anyhow::Error::msg)?;
    ensure!((ByteSize::kib(4)..=ByteSize::gib(1)).contains(&size), "it must be 4KiB to 1GiB");
    Ok(size.as_u64() as u32)
}
