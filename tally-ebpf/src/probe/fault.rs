//! Page faults: counts writes to present pages, and samples the rest into per-CPU rings.

use core::arch::asm;

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{btf_tracepoint, perf_event};
use aya_ebpf::programs::{BtfTracePointContext, PerfEventContext};
use tally_common::message::{Access, Fault};

use crate::atomic::Atomic;
use crate::emit::{Message, Sender};
use crate::kernel::{self, Mapping, Task};
use crate::maps::{self, FAULT_COUNTDOWN, FAULT_RINGS, FAULTS_LOST, FAULTS_PAUSED, setting};
use crate::{accounts, scope};

// The bits of x86's error code.
const PRESENT: u64 = 1;
const WRITE: u64 = 2;
const FETCH: u64 = 16;

/// Runs at every fault on the host, so it counts down before it does anything else.
#[btf_tracepoint(function = "page_fault_user")]
pub fn tally_fault(context: BtfTracePointContext) -> u32 {
    let error_code: u64 = context.arg(2);
    if error_code & (PRESENT | WRITE) == PRESENT | WRITE
        && let Some(process) = Task::current().and_then(Task::group).and_then(accounts::find)
    {
        process.account.cow_faults.fetch_add(1);
    }
    let Some(countdown) = maps::value(FAULT_COUNTDOWN.get_ptr_mut(0)) else { return 0 };
    if *countdown > 1 {
        *countdown -= 1;
        return 0;
    }
    *countdown = setting!(fault_period);
    let access = match error_code {
        code if code & FETCH != 0 => Access::EXEC,
        code if code & WRITE != 0 => Access::WRITE,
        _ => Access::READ,
    };
    send_fault(context.arg(0), access, false);
    0
}

/// Where there is no tracepoint, the `page-faults` perf event does the counting down.
#[perf_event]
pub fn tally_fault_perf(context: PerfEventContext) -> u32 {
    send_fault(faulting_address(&context), Access::UNKNOWN, false);
    0
}

/// Only the `page-faults-maj` perf event knows that a fault turned out major.
#[perf_event]
pub fn tally_major(context: PerfEventContext) -> u32 {
    send_fault(faulting_address(&context), Access::UNKNOWN, true);
    0
}

/// Reads `bpf_perf_event_data.addr`, which follows the registers and the period. The verifier wants
/// a literal offset, which only assembly guarantees.
#[inline(always)]
fn faulting_address(context: &PerfEventContext) -> u64 {
    let (data, address): (_, u64);
    data = context.as_ptr();
    // SAFETY: the verifier checks the offset, and drops the branch of the other architecture.
    unsafe {
        if setting!(arm64) != 0 {
            asm!("{} = *(u64 *)({} + 280)", out(reg) address, in(reg) data);
        } else {
            asm!("{} = *(u64 *)({} + 176)", out(reg) address, in(reg) data);
        }
    }
    address
}

#[inline(never)]
fn send_fault(address: u64, access: Access, major: bool) {
    let Some(task) = Task::current() else { return };
    let Some(process) = task.group().and_then(accounts::find) else { return };
    let cpu = kernel::current_cpu();
    if !scope::is_wanted(task) || FAULTS_PAUSED.get(cpu).is_none_or(|paused| *paused != 0) {
        return;
    }
    process.announced = 1;
    let sender = if major { Sender::MajorFault } else { Sender::SampledFault };
    let sent = Message::<Fault>::begin(sender).is_some_and(|mut message| {
        let Mapping { site, offset, file } = task.locate(address);
        *message.header() = Fault {
            tid: task.tid(),
            process: process.account.process,
            time_ns: kernel::now_ns(),
            offset,
            site,
            access,
            major: major.into(),
        };
        if let Some(file) = file {
            file.push(message.text());
        }
        FAULT_RINGS.get(cpu).is_some_and(|ring| message.send(ring, setting!(fault_ring_bytes)))
    });
    if !sent && let Some(lost) = maps::value(FAULTS_LOST.get_ptr_mut(cpu)) {
        lost.fetch_add(1);
    }
}
