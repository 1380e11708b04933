//! Visits every live thread, when the agent asks: enrols those not yet known, and reports the
//! counters of those in scope.

use core::ffi::c_void;

use tally_common::message::{Counter, Thread, Usage};

use crate::accounts::{self, Meeting};
use crate::atomic::Atomic;
use crate::emit::{Message, Sender};
use crate::kernel::{Tally, Task};
use crate::maps::{self, THREADS};
use crate::scope;

/// The kernel's `bpf_iter__task`.
#[repr(C)]
pub struct Visit {
    /// The first member of `bpf_iter_meta` is the output.
    meta: *const *mut c_void,
    task: *mut u8,
}

#[unsafe(no_mangle)]
#[unsafe(link_section = "iter/task")]
pub extern "C" fn tally_census(visit: &Visit) -> u32 {
    if let Some(task) = Task::new(visit.task) {
        // SAFETY: the kernel always provides `meta`.
        report_thread(task, unsafe { *visit.meta });
    }
    0
}

#[inline(always)]
fn report_thread(task: Task, output: *mut c_void) -> Option<()> {
    // An exiting thread enrols itself, in the exit hook.
    let process = if task.is_exiting() {
        accounts::find(task.group()?)?
    } else {
        accounts::enrol(task, Meeting::Life)?
    };
    if !scope::is_wanted(task) {
        // The agent forgets a process that a census does not list.
        process.account.described = 0;
        return None;
    }
    let counted_ns = maps::value(THREADS.get_ptr_mut(task.address()))?;
    let mut message = Message::<Thread>::begin(Sender::Census)?;
    task.push_cgroup(message.text());
    let text_length = message.text().length() - size_of::<Thread>() as u64;
    let thread = message.header();
    thread.text_length = text_length;
    accounts::fill_report(&mut thread.report, process, task.group()?);
    let account = &mut thread.report.account;
    task.leader()?.read_persona(&mut account.persona);
    if let Some(memory) = task.memory().filter(|_| !task.is_in_vfork()) {
        account.peak_rss_pages = memory.peak_pages();
        account.exe_deleted = memory.exe_is_unlinked().into();
    }
    task.read_usage(&mut Own(&mut thread.usage));

    // Time is claimed by exchange, so each nanosecond goes to this row or to the exit, not both.
    let cpu_ns = thread.usage[Counter::CpuNs as usize];
    let claimed_ns =
        cpu_ns.saturating_sub(counted_ns.swap(cpu_ns)) + process.account.unreported_cpu_ns.swap(0);
    thread.cpu_delta_ns = claimed_ns;
    if message.write(output) {
        process.announced = 1;
    } else {
        // The kernel drops this row and visits the thread again.
        process.account.unreported_cpu_ns.fetch_add(claimed_ns);
    }
    Some(())
}

/// Stores one thread's counters. Delays that it lacks keep old values, which the agent ignores.
struct Own<'a>(&'a mut Usage);

impl Tally for Own<'_> {
    #[inline(always)]
    fn put(&mut self, counter: Counter, value: u64) {
        self.0[counter as usize] = value;
    }
}
