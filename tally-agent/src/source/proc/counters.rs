//! A live process's own counters, without help from the probes.

use std::path::Path;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use super::{Stat, numbered_entries, read_whole, table};
use crate::event::Counters;

/// A process's CPU clocks, as the kernel numbers them. Anyone may read them.
#[derive(Clone, Copy)]
enum Clock {
    UserAndSystemTicks = 0,
    UserTicks = 1,
    Exact = 2,
}

/// The exact CPU time, split in the proportion of the tick samples, as the kernel splits it.
pub(super) fn cpu(pid: u32) -> Option<Counters> {
    let read = |clock: Clock| {
        let id = ClockId::from_raw(!(pid as i32) << 3 | clock as i32);
        clock_gettime(id).ok().map(|time| Duration::from(time).as_nanos())
    };
    let (user, both) = (read(Clock::UserTicks)?, read(Clock::UserAndSystemTicks)?);
    let exact = read(Clock::Exact)?;
    let system = (exact * both.saturating_sub(user)).checked_div(both).unwrap_or(0);
    Some(Counters {
        cpu_ns: Some(exact as u64),
        user_ns: Some((exact - system) as u64),
        system_ns: Some(system as u64),
        ..Counters::default()
    })
}

/// Adds what /proc keeps by thread, unless a thread has ended and taken its share with it.
pub(super) fn add_threads(counters: &mut Counters, folder: &Path, stat: &Stat, status: &[u8]) {
    // A process's own io file includes its ended threads, but also the children that it reaped.
    let io_is_own = !stat.has_reaped_children;
    let mut sum = Counters::default();
    let mut add = |tid: u32, status: Option<&[u8]>| {
        let folder = folder.join(format!("task/{tid}"));
        sum.add_lifetime(&scheduling(&folder, status).unwrap_or_default());
        if !io_is_own {
            sum.add_lifetime(&io(&folder).unwrap_or_default());
        }
    };
    if stat.threads == 1 {
        add(stat.pid, Some(status));
    } else {
        let tids = numbered_entries(&folder.join("task")).unwrap_or_default();
        tids.into_iter().for_each(|tid| add(tid, None));
    }
    // The threads were read later than the whole, so they fall short only if one is missing.
    if counters.cpu_ns.is_some() && sum.cpu_ns.take() >= counters.cpu_ns {
        counters.add_lifetime(&sum);
    }
    if io_is_own {
        counters.add_lifetime(&io(folder).unwrap_or_default());
    }
}

fn scheduling(thread: &Path, status: Option<&[u8]>) -> Option<Counters> {
    let status = match status {
        Some(status) => status,
        None => &read_whole(&thread.join("status")).ok()?,
    };
    let [voluntary_switches, involuntary_switches] =
        table::counts(status, ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]);
    let schedstat = read_whole(&thread.join("schedstat")).ok()?;
    let mut times = table::numbers(&schedstat);
    Some(Counters {
        cpu_ns: times.next(),
        runqueue_wait_ns: times.next(),
        voluntary_switches,
        involuntary_switches,
        ..Counters::default()
    })
}

fn io(folder: &Path) -> Option<Counters> {
    let keys = ["read_bytes", "write_bytes", "rchar", "wchar"];
    let [read_bytes, write_bytes, read_chars, write_chars] =
        table::counts(&read_whole(&folder.join("io")).ok()?, keys);
    Some(Counters { read_bytes, write_bytes, read_chars, write_chars, ..Counters::default() })
}
