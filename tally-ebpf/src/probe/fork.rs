//! A task is born. Unlike `sched_process_fork`, this tracepoint sees io_uring's threads too.

use aya_ebpf::macros::btf_tracepoint;
use aya_ebpf::programs::BtfTracePointContext;
use aya_log_ebpf::debug;
use tally_common::control::Lost;
use tally_common::message::{Fork, Kind};

use crate::accounts::{self, Meeting};
use crate::kernel::Task;
use crate::maps::{LIFECYCLE, setting};
use crate::{emit, scope};

#[btf_tracepoint(function = "task_newtask")]
pub fn tally_fork(context: BtfTracePointContext) -> u32 {
    let Some(child) = Task::new(context.arg::<*mut u8>(0)) else { return 0 };
    let Some(process) = accounts::enrol(child, Meeting::Birth) else { return 0 };
    if !child.is_leader() || !scope::is_wanted(child) {
        return 0;
    }
    let fork = Fork {
        kind: Kind::FORK,
        _padding: 0,
        child: process.account.process,
        parent: process.account.parent,
        exec_id: child.exec_id(),
    };
    if !emit::send(
        &LIFECYCLE,
        setting!(lifecycle_ring_bytes),
        (&raw const fork).cast(),
        size_of::<Fork>() as u64,
    ) {
        emit::count_loss(Lost::ForkInRing);
        debug!(&context, "the ring has no room for the fork of {}", child.pid());
        return 0;
    }
    process.announced = 1;
    // The agent gives the child its parent's image, if it has one to give.
    if let Some(parent) = Task::current().and_then(Task::group).and_then(accounts::find) {
        process.account.described = parent.account.described;
    }
    0
}
