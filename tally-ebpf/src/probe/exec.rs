//! A process has loaded a new program.

use aya_ebpf::macros::btf_tracepoint;
use aya_ebpf::programs::BtfTracePointContext;
use tally_common::message::Kind;

use crate::accounts::{self, Meeting};
use crate::describe::describe;
use crate::emit::Sender;
use crate::kernel::Task;
use crate::scope;

#[btf_tracepoint(function = "sched_process_exec")]
pub fn tally_exec(context: BtfTracePointContext) -> u32 {
    let Some(task) = Task::new(context.arg::<*mut u8>(0)) else { return 0 };
    let Some(process) = accounts::enrol(task, Meeting::Life) else { return 0 };
    // Threads that the exec killed have left their mark on these.
    process.account.peak_rss_pages = 0;
    process.account.exe_deleted = 0;
    process.account.described = 0;
    if scope::is_wanted(task) {
        describe(task, process, Kind::EXEC, Sender::Exec);
    }
    0
}
