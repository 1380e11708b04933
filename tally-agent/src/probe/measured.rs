//! Which fields this host can fill, and why not the others.

use std::collections::BTreeMap;

use anyhow::Result;
use tally_common::layout::Field;
use tally_common::message::Counter;

use super::kernel::Kernel;
use super::{Faults, Settings, preflight};
use crate::event::Text;
use crate::model::Measured;

/// Counters that a kernel can be built without.
const OPTIONAL: [(Counter, Field, &str); 12] = [
    (Counter::RunqueueWaitNs, Field::TaskRunDelay, "runqueue_wait_ns"),
    (Counter::ReadBytes, Field::TaskReadBytes, "read_bytes"),
    (Counter::WriteBytes, Field::TaskWriteBytes, "write_bytes"),
    (Counter::ReadChars, Field::TaskReadChars, "read_chars"),
    (Counter::WriteChars, Field::TaskWriteChars, "write_chars"),
    (Counter::BlkioDelayNs, Field::DelayBlkio, "delays.blkio_ns"),
    (Counter::SwapinDelayNs, Field::DelaySwapin, "delays.swapin_ns"),
    (Counter::ReclaimDelayNs, Field::DelayReclaim, "delays.reclaim_ns"),
    (Counter::ThrashingDelayNs, Field::DelayThrashing, "delays.thrashing_ns"),
    (Counter::CompactDelayNs, Field::DelayCompact, "delays.compact_ns"),
    (Counter::WpcopyDelayNs, Field::DelayWpcopy, "delays.wpcopy_ns"),
    (Counter::IrqDelayNs, Field::DelayIrq, "delays.irq_ns"),
];

pub fn survey(
    kernel: &Kernel,
    settings: &Settings,
    sees_memory_at_exit: bool,
) -> (Measured, BTreeMap<Text, Text>) {
    let mut unavailable = BTreeMap::new();
    let mut needs = |present: bool, fields: &[&str], reason: &str| {
        if !present {
            for &field in fields {
                unavailable.entry(field.into()).or_insert_with(|| reason.into());
            }
        }
        present
    };
    let mut measured = Measured::everything(page_bytes());

    let reason = |check: Result<()>| check.err().map(|error| error.to_string()).unwrap_or_default();
    let (no_delays, no_cgroups) =
        (reason(preflight::delay_accounting()), reason(preflight::cgroups().map(drop)));
    let has_delays = needs(no_delays.is_empty(), &["delays"], &no_delays);
    for (counter, field, name) in OPTIONAL {
        let kept = kernel.layout.has(field);
        measured.counters[counter as usize] = kept;
        if has_delays || !name.starts_with("delays.") {
            needs(kept, &[name], "this kernel does not keep it");
        }
    }

    let hooks_faults =
        needs(settings.faults != Faults::Off, &["cow_faults", "fault_sites"], "--faults off");
    measured.cow_faults = hooks_faults
        && needs(
            kernel.has_fault_tracepoint,
            &["cow_faults", "access"],
            "this architecture has no page-fault tracepoint",
        );
    needs(
        kernel.layout.has(Field::MmTreeRoot) || !hooks_faults,
        &["mapping"],
        "all but [heap] and [stack] need the mapping tree of Linux 6.1",
    );
    needs(
        sees_memory_at_exit,
        &["peak_rss_bytes", "exe_deleted"],
        "before Linux 6.16 it needs CONFIG_TASKSTATS, and fentry or kprobes",
    );
    measured.cgroups =
        needs(no_cgroups.is_empty(), &["cgroup", "container_id", "pod_uid", "unit"], &no_cgroups);
    needs(settings.capture_argv, &["argv"], "--no-argv");
    (measured, unavailable)
}

pub fn page_bytes() -> u64 {
    procfs::page_size()
}
