//! What one thread's struct says, in the terms of an `exit` record.

use super::Record;
use crate::event::{Counters, Delays, Identity, Timestamp};

// Bits of `ac_flag`, from <linux/acct.h>.
const FORKED: u64 = 0x01;
const LAST_OF_GROUP: u64 = 0x20;

const KTHREADD_PID: u32 = 2;

/// A thread that has ended. Before version 12 each looks like a whole process.
pub struct Thread {
    /// `pid` is its process's.
    pub identity: Identity,
    /// `wall_ns` is its process's age.
    pub counters: Counters,
    pub ended: Timestamp,
    pub wait_status: i32,
    pub is_leader: bool,
    /// The kernel counted its process's threads down to none here.
    pub is_last: bool,
}

impl Thread {
    /// `None` for a kernel thread, and for a group's struct, which repeats its threads' figures.
    pub fn new(record: Record) -> Option<Self> {
        let number = |name| record.number(name);
        let id = |name| number(name).map(|id| id as u32);
        let is_kernel = id("ac_ppid") == Some(KTHREADD_PID) && number("hiwater_vm") == Some(0);
        if record.is_thread_group() || is_kernel {
            return None;
        }
        let (tid, flags) = (id("ac_pid")?, number("ac_flag")?);
        let pid = id("ac_tgid").filter(|&pid| pid != 0);
        let began_s = number("ac_btime64").filter(|&began| began != 0).or(number("ac_btime"))?;
        let ended_us = began_s.saturating_mul(1_000_000).saturating_add(number("ac_etime")?);
        Some(Self {
            identity: Identity {
                pid: pid.unwrap_or(tid),
                ppid: id("ac_ppid"),
                uid: id("ac_uid"),
                gid: id("ac_gid"),
                comm: record.comm().into(),
                forked: flags & FORKED != 0,
                ..Identity::default()
            },
            counters: counters(record, pid.is_some()),
            ended: Timestamp { unix_ns: ended_us.saturating_mul(1000).min(i64::MAX as u64) as i64 },
            wait_status: id("ac_exitcode")? as i32,
            is_leader: pid.is_none_or(|pid| pid == tid),
            is_last: pid.is_none() || flags & LAST_OF_GROUP != 0,
        })
    }
}

fn counters(record: Record, is_grouped: bool) -> Counters {
    let number = |name| record.number(name);
    let scaled = |name, factor| number(name).map(|value| value.saturating_mul(factor));
    let (user_ns, system_ns) = (scaled("ac_utime", 1000), scaled("ac_stime", 1000));
    let cpu_ns = user_ns.zip(system_ns).map(|(user, system)| user.saturating_add(system));
    Counters {
        wall_ns: scaled(if is_grouped { "ac_tgetime" } else { "ac_etime" }, 1000),
        cpu_ns,
        cpu_delta_ns: cpu_ns,
        user_ns,
        system_ns,
        runqueue_wait_ns: number("cpu_delay_total").filter(|_| number("cpu_count") > Some(0)),
        peak_rss_bytes: scaled("hiwater_rss", 1024).filter(|&bytes| bytes > 0),
        minor_faults: number("ac_minflt"),
        major_faults: number("ac_majflt"),
        cow_faults: None,
        voluntary_switches: number("nvcsw"),
        involuntary_switches: number("nivcsw"),
        read_bytes: number("read_bytes"),
        write_bytes: number("write_bytes"),
        read_chars: number("read_char"),
        write_chars: number("write_char"),
        threads: is_grouped.then_some(1),
        delays: delays(record),
    }
}

/// A struct does not say whether delay accounting was on, so all zeroes count as not measured.
fn delays(record: Record) -> Option<Delays> {
    let totals = [
        "blkio_delay_total",
        "swapin_delay_total",
        "freepages_delay_total",
        "thrashing_delay_total",
        "compact_delay_total",
        "wpcopy_delay_total",
        "irq_delay_total",
    ]
    .map(|name| record.number(name));
    let [blkio_ns, swapin_ns, reclaim_ns, thrashing_ns, compact_ns, wpcopy_ns, irq_ns] = totals;
    let delays =
        Delays { blkio_ns, swapin_ns, reclaim_ns, thrashing_ns, compact_ns, wpcopy_ns, irq_ns };
    totals.iter().any(|&total| total > Some(0)).then_some(delays)
}
