//! A whole `sample` from /proc alone, for anyone. What the caller may not read is absent.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, bail};
use foldhash::HashMap;
use nix::time::{ClockId, clock_gettime};

use super::{Proc, Sizes, Stat, command, counters, gone, memory, read_whole, table};
use crate::event::{Counters, Identity, Placement, Sample, Text, Timestamp};
use crate::model::argv::ArgvPolicy;
use crate::model::cgroup::{membership, placement};
use crate::source::users::Users;

/// Samples processes at one moment: it remembers their parents' names.
pub struct Sampler {
    proc: Proc,
    policy: ArgvPolicy,
    /// Read smaps even where that stalls the process.
    at_any_size: bool,
    /// /proc numbers processes as this process's system calls do.
    shares_pids: bool,
    boot: Timestamp,
    users: Users,
    parents: HashMap<u32, Option<Text>>,
}

impl Sampler {
    pub fn new(proc: Proc, policy: ArgvPolicy, at_any_size: bool) -> Self {
        let own_pid = std::process::id().to_string();
        let shares_pids = fs::read_link(proc.root.join("self")).is_ok_and(|pid| pid == *own_pid);
        let boot = Timestamp { unix_ns: Timestamp::now().unix_ns - uptime_ns() as i64 };
        let (users, parents) = Default::default();
        Self { proc, policy, at_any_size, shares_pids, boot, users, parents }
    }

    /// `None` for a kernel thread. An error for which [`super::is_gone`] holds if it has ended.
    pub fn sample(&mut self, pid: u32) -> Result<Option<Sample>> {
        let folder = self.proc.folder(pid);
        let stat = Stat::read(&folder)?;
        if stat.is_kernel_thread {
            return Ok(None);
        }
        let status = read_whole(&folder.join("status"))?;
        if let [Some(process)] = table::counts(&status, ["Tgid"])
            && process != u64::from(pid)
        {
            bail!("it is a thread of process {process}");
        }
        let sizes = Sizes::parse(&status).map_or_else(|| self.proc.sizes(pid), Ok)?;
        let smaps_skipped = !self.at_any_size && sizes.smaps_would_stall();
        let rollup = |folder: &Path| memory::rollup(folder, sizes.vsize_bytes);
        let smaps = match (!smaps_skipped).then(|| self.proc.through_live_thread(pid, rollup)) {
            Some(Err(error)) if error.raw_os_error() == Some(libc::ESRCH) => bail!(gone()),
            smaps => smaps.and_then(io::Result::ok),
        };

        let start_ns = stat.start_ticks * (1_000_000_000 / procfs::ticks_per_second());
        let mut counters = Counters {
            wall_ns: Some(uptime_ns().saturating_sub(start_ns)),
            peak_rss_bytes: Some(sizes.peak_rss_bytes).filter(|&bytes| bytes > 0),
            minor_faults: Some(stat.minor_faults),
            major_faults: Some(stat.major_faults),
            ..self.shares_pids.then(|| counters::cpu(pid)).flatten().unwrap_or_default()
        };
        counters::add_threads(&mut counters, &folder, &stat, &status);
        Ok(Some(Sample {
            identity: Identity {
                start_time: Some(Timestamp { unix_ns: self.boot.unix_ns + start_ns as i64 }),
                ..self.identity(&folder, stat, &status)
            },
            counters,
            rss_bytes: Some(sizes.rss_bytes),
            vsize_bytes: Some(sizes.vsize_bytes),
            text_bytes: Some(sizes.text_bytes),
            data_bytes: Some(sizes.data_bytes),
            stack_bytes: Some(sizes.stack_bytes),
            smaps,
            smaps_skipped,
        }))
    }

    fn identity(&mut self, folder: &Path, stat: Stat, status: &[u8]) -> Identity {
        let [uid, gid, pids] = table::values(status, ["Uid", "Gid", "NSpid"]);
        let [uid, gid] = [uid, gid].map(|ids| Some(table::numbers(ids?).next()? as u32));
        let ppid = Some(stat.ppid).filter(|&ppid| ppid != 0);
        let parent_comm = ppid.and_then(|ppid| {
            let read = || Stat::read(&self.proc.folder(ppid)).ok().map(|parent| parent.comm);
            self.parents.entry(ppid).or_insert_with(read).clone()
        });
        let cmdline = match stat.is_zombie {
            true => self.proc.cmdline(stat.pid),
            false => command::cmdline(folder, stat.argv_bytes),
        };
        let argv = cmdline.ok().and_then(|(raw, truncated)| self.policy.decode(&raw, truncated));
        let (exe, exe_deleted) = self.proc.exe(stat.pid).ok().unzip();
        Identity {
            pid: stat.pid,
            ppid,
            parent_comm,
            ns_pid: pids.and_then(|pids| table::numbers(pids).skip(1).last()).map(|pid| pid as u32),
            uid,
            gid,
            user: uid.and_then(|uid| self.users.name(uid)),
            comm: stat.comm,
            exe,
            exe_deleted: exe_deleted == Some(true),
            argv_truncated: argv.as_ref().is_some_and(|argv| argv.truncated),
            argv: argv.map(|argv| argv.args),
            forked: stat.forked,
            cwd: self.proc.cwd(stat.pid).ok(),
            placement: cgroup(folder).unwrap_or_default(),
            ..Identity::default()
        }
    }
}

fn cgroup(folder: &Path) -> Option<Placement> {
    let text = read_whole(&folder.join("cgroup")).ok()?;
    membership(&String::from_utf8_lossy(&text)).map(|(_, path)| placement(path))
}

fn uptime_ns() -> u64 {
    let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has this clock");
    Duration::from(uptime).as_nanos() as u64
}
