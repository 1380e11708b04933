//! A thread's last context switch: the first moment at which its counters are final.

use aya_ebpf::macros::btf_tracepoint;
use aya_ebpf::programs::BtfTracePointContext;
use tally_common::control::Lost;
use tally_common::message::{Counter, Kind, Report};

use crate::accounts::{self, Sum};
use crate::atomic::Atomic;
use crate::emit::{self, Message, Sender};
use crate::kernel::{Group, Task};
use crate::maps::{self, LIFECYCLE, PROCESSES, Process, THREADS, setting};
use crate::scope;

/// Runs at every switch on the host, so it is one comparison.
#[btf_tracepoint(function = "sched_switch")]
pub fn tally_switch(context: BtfTracePointContext) -> u32 {
    if let Some(previous) = Task::new(context.arg::<*mut u8>(1))
        && previous.is_dead()
    {
        end_thread(previous);
    }
    0
}

#[inline(never)]
fn end_thread(task: Task) {
    let (Some(shared), Some(group)) = (maps::armed(), task.group()) else { return };
    let Some(process) = accounts::find(group) else {
        return end_untracked(task, group, shared.armed_at_ns);
    };
    let cpu_ns = task.cpu_ns();
    // Unlisted before it is added to the sum, so that no census counts it twice.
    let counted_ns = maps::value(THREADS.get_ptr_mut(task.address())).map(|ns| ns.swap(cpu_ns));
    let enrolled = counted_ns.is_some() && THREADS.remove(task.address()).is_ok();
    let account = &mut process.account;
    // An older thread that was never enrolled is already in the sum that the account opened with.
    if enrolled || task.start_ns() >= shared.armed_at_ns {
        task.read_usage(&mut Sum(&mut account.usage));
        account.unreported_cpu_ns.fetch_add(cpu_ns.saturating_sub(counted_ns.unwrap_or(0)));
    }
    if task.is_leader() {
        task.read_persona(&mut account.persona);
    }
    let left = if enrolled {
        process.live_threads.fetch_add(u64::MAX) - 1
    } else {
        account.threads_started.fetch_add(1);
        process.live_threads.get()
    };
    if left == 0 && group.is_ending() && process.ended.swap(1) == 0 {
        end_process(task, group, process);
        _ = PROCESSES.remove(group.address());
    }
}

#[inline(always)]
fn end_process(last: Task, group: Group, process: &Process) {
    let wanted = scope::is_wanted(last);
    if !wanted && process.announced == 0 {
        return;
    }
    let sent = Message::<Report>::begin(Sender::Switch).is_some_and(|mut message| {
        let report = message.header();
        accounts::fill_report(report, process, group);
        report.kind = if wanted { Kind::EXIT } else { Kind::EXIT_OUT_OF_SCOPE };
        if let Some(status) = group.wait_status() {
            report.account.persona.wait_status = status;
        }
        if wanted {
            last.push_cgroup(message.text());
        }
        message.send(&LIFECYCLE, setting!(lifecycle_ring_bytes))
    });
    if wanted && !sent {
        let account = &process.account;
        let cpu_ns = account.usage[Counter::CpuNs as usize];
        emit::count_lost_exit(Lost::ExitInRing, cpu_ns, account.unreported_cpu_ns);
    }
}

/// A process without an account is counted as lost once: when its leader ends.
#[inline(always)]
fn end_untracked(task: Task, group: Group, armed_at_ns: u64) {
    // In this order: a replaced leader has lost its id by the time the exec is done.
    if task.is_kernel_thread() || group.is_changing_leader() || !task.is_leader() {
        return;
    }
    let older = task.start_ns() < armed_at_ns;
    // An older one that the maps would have had room for was already exiting at the start.
    if older && !accounts::has_overflowed() {
        return;
    }
    if scope::is_in_tree(task, armed_at_ns) && scope::is_wanted(task) {
        let cpu_ns = group.whole_cpu_ns(task);
        emit::count_lost_exit(Lost::ExitInMap, cpu_ns, if older { 0 } else { cpu_ns });
    }
}
