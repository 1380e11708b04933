//! A thread begins to exit: the last moment at which its address space can be read.
//!
//! The agent attaches one of the three programs. Before Linux 6.16 the tracepoint comes too late,
//! so `taskstats_exit` stands in for it.

use aya_ebpf::macros::{btf_tracepoint, fentry, kprobe};
use aya_ebpf::programs::{BtfTracePointContext, FEntryContext, ProbeContext};
use tally_common::message::Kind;

use crate::accounts::{self, Meeting};
use crate::describe::describe;
use crate::emit::Sender;
use crate::kernel::Task;
use crate::scope;

#[btf_tracepoint(function = "sched_process_exit")]
pub fn tally_exit(_: BtfTracePointContext) -> u32 {
    read_memory();
    0
}

#[fentry(function = "taskstats_exit")]
pub fn tally_exit_fentry(_: FEntryContext) -> u32 {
    read_memory();
    0
}

#[kprobe]
pub fn tally_exit_kprobe(_: ProbeContext) -> u32 {
    read_memory();
    0
}

#[inline(never)]
fn read_memory() {
    let Some(task) = Task::current() else { return };
    let Some(process) = accounts::enrol(task, Meeting::Exit) else { return };
    let Some(memory) = task.memory() else { return };
    let account = &mut process.account;
    if !task.is_in_vfork() {
        account.peak_rss_pages = account.peak_rss_pages.max(memory.peak_pages());
    }
    account.exe_deleted = memory.exe_is_unlinked().into();
    if account.described == 0 && scope::is_wanted(task) {
        describe(task, process, Kind::LATE_IMAGE, Sender::Exit);
    }
}
