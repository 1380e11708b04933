//! Turns the kernel's counters into a record's. They all come from the probes, never from /proc.

use tally_common::message::{Counter, Report, Usage};

use crate::event::{Counters, Delays};

/// What the probes measure on this host. They send 0 for the rest, which must not be shown.
#[derive(Clone, Debug)]
pub struct Measured {
    /// By [`Counter`].
    pub counters: [bool; size_of::<Usage>() / 8],
    pub cow_faults: bool,
    pub cgroups: bool,
    pub page_bytes: u64,
}

impl Measured {
    pub fn everything(page_bytes: u64) -> Self {
        Self { counters: [true; _], cow_faults: true, cgroups: true, page_bytes }
    }

    pub(super) fn counters(&self, report: &Report) -> Counters {
        let account = &report.account;
        let raw = |counter| account.usage[counter as usize];
        let kept = |counter| self.counters[counter as usize].then_some(raw(counter));
        // The kernel drops these with each thread, so they are whole only if every thread was seen.
        let whole = account.found == 0;
        let if_whole = |counter| kept(counter).filter(|_| whole);
        let cpu_ns = raw(Counter::CpuNs);
        let system_ns = system_share(
            cpu_ns,
            (raw(Counter::UserTicksNs), raw(Counter::SystemTicksNs)),
            (report.shown_user_ns, report.shown_system_ns),
        );
        let has_delays = whole && raw(Counter::ThreadsWithoutDelays) == 0;
        Counters {
            wall_ns: Some(report.time_ns.saturating_sub(account.process.start_ns)),
            cpu_ns: Some(cpu_ns),
            cpu_delta_ns: Some(account.unreported_cpu_ns),
            user_ns: Some(cpu_ns - system_ns),
            system_ns: Some(system_ns),
            runqueue_wait_ns: if_whole(Counter::RunqueueWaitNs),
            peak_rss_bytes: Some(account.peak_rss_pages * self.page_bytes).filter(|&peak| peak > 0),
            minor_faults: kept(Counter::MinorFaults),
            major_faults: kept(Counter::MajorFaults),
            cow_faults: (whole && self.cow_faults).then_some(account.cow_faults),
            voluntary_switches: kept(Counter::VoluntarySwitches),
            involuntary_switches: kept(Counter::InvoluntarySwitches),
            read_bytes: kept(Counter::ReadBytes),
            write_bytes: kept(Counter::WriteBytes),
            read_chars: if_whole(Counter::ReadChars),
            write_chars: if_whole(Counter::WriteChars),
            threads: whole.then_some(account.threads_started),
            delays: has_delays.then(|| Delays {
                blkio_ns: kept(Counter::BlkioDelayNs),
                swapin_ns: kept(Counter::SwapinDelayNs),
                reclaim_ns: kept(Counter::ReclaimDelayNs),
                thrashing_ns: kept(Counter::ThrashingDelayNs),
                compact_ns: kept(Counter::CompactDelayNs),
                wpcopy_ns: kept(Counter::WpcopyDelayNs),
                irq_ns: kept(Counter::IrqDelayNs),
            }),
        }
    }
}

/// Splits exact CPU time as `getrusage` does: in the ratio of the ticks that found the process in
/// each mode, but with neither part below what the kernel has already shown.
fn system_share(cpu_ns: u64, (user, system): (u64, u64), shown: (u64, u64)) -> u64 {
    let by_ticks = u128::from(cpu_ns) * u128::from(system);
    let by_ticks = by_ticks.checked_div(u128::from(user) + u128::from(system)).unwrap_or(0) as u64;
    let (shown_user, shown_system) = shown;
    by_ticks.min(cpu_ns.saturating_sub(shown_user)).max(shown_system).min(cpu_ns)
}

#[cfg(test)]
mod tests {
    use super::system_share;

    #[test]
    fn cpu_time_is_split_by_ticks_and_never_goes_back() {
        assert_eq!(system_share(900, (0, 0), (0, 0)), 0);
        assert_eq!(system_share(900, (0, 4), (0, 0)), 900);
        assert_eq!(system_share(900, (8, 4), (0, 0)), 300);
        assert_eq!(system_share(900, (8, 4), (0, 500)), 500);
        assert_eq!(system_share(900, (8, 4), (800, 0)), 100);
        assert_eq!(system_share(900, (8, 4), (0, 950)), 900);
        assert_eq!(system_share(1 << 62, (1 << 62, 1 << 62), (0, 0)), 1 << 61);
    }
}
