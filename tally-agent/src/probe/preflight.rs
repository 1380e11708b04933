//! What the probes need from the host. Each failure is one sentence that says what to do.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};
use procfs::process::Process;

use crate::model::cgroup::{self, Hierarchy};

const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON_AND_BPF: u64 = 1 << 38 | 1 << 39;
/// The kernel gives its first namespaces fixed inode numbers.
const HOST_PID_NAMESPACE: u64 = 0xefff_fffc;
const HOST_USER_NAMESPACE: u64 = 0xefff_fffd;

pub fn privileges() -> Result<()> {
    let held = Process::myself().and_then(|me| me.status()).context("cannot read /proc")?.capeff;
    let capable = held & CAP_SYS_ADMIN != 0 || held & CAP_PERFMON_AND_BPF == CAP_PERFMON_AND_BPF;
    ensure!(
        capable && is_in_namespace("user", HOST_USER_NAMESPACE),
        "loading probes needs root on the host: run this with sudo"
    );
    Ok(())
}

/// The probes report the host's pids, which would name other processes in a nested /proc.
pub fn pid_namespace() -> Result<()> {
    ensure!(
        is_in_namespace("pid", HOST_PID_NAMESPACE),
        "this is a nested pid namespace, and tally needs the host's: \
         run it on the host, or in a container with --pid=host"
    );
    Ok(())
}

/// A kernel built without that kind of namespace has only the host's.
fn is_in_namespace(kind: &str, inode: u64) -> bool {
    fs::metadata(format!("/proc/self/ns/{kind}")).ok().is_none_or(|found| found.ino() == inode)
}

pub fn lockdown() -> Result<()> {
    let modes = fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    ensure!(
        !modes.contains("[confidentiality]"),
        "kernel lockdown forbids probes to read kernel memory: boot with lockdown=integrity"
    );
    Ok(())
}

pub fn cgroups() -> Result<Hierarchy> {
    let lines = fs::read("/proc/self/cgroup").unwrap_or_default();
    cgroup::membership(&String::from_utf8_lossy(&lines)).map(|(hierarchy, _)| hierarchy).context(
        "without cgroups there is no cgroup, container_id, pod_uid or unit: mount cgroup v2",
    )
}

pub fn delay_accounting() -> Result<()> {
    let switch = fs::read("/proc/sys/kernel/task_delayacct").ok();
    let switch = switch.context("there are no delays: they need CONFIG_TASK_DELAY_ACCT")?;
    ensure!(
        switch.starts_with(b"1"),
        "without delay accounting there are no delays: `sysctl kernel.task_delayacct=1` turns it on"
    );
    Ok(())
}

/// A cgroup's id is its directory's inode number.
pub fn cgroup_id(directory: &Path) -> Result<u64> {
    let name = directory.display();
    let found = fs::metadata(directory).with_context(|| format!("cannot use the cgroup {name}"))?;
    ensure!(
        found.is_dir() && statfs(directory)?.filesystem_type() == CGROUP2_SUPER_MAGIC,
        "{name} is not a cgroup v2 directory: `findmnt -t cgroup2` shows where those are"
    );
    Ok(found.ino())
}

pub fn process_exists(pid: u32) -> Result<()> {
    let status = crate::source::proc::Proc::default().process_of(pid);
    let process = status.ok().with_context(|| format!("there is no process {pid}"))?;
    ensure!(process == pid, "{pid} is a thread: give the pid of its process, {process}");
    Ok(())
}
