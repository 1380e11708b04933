//! Opens an account for each process and enrols its threads in it.
//!
//! Every hook that meets a thread enrols it, and enrolling twice changes nothing. So threads older
//! than the agent, and those whose fork the kernel did not show, take the same path as the rest.

use tally_common::control::{Lost, Shared};
use tally_common::message::{Account, Counter, Report, Usage};

use crate::atomic::Atomic;
use crate::kernel::{self, Group, Tally, Task};
use crate::maps::{self, Inserted, PROCESSES, Process, THREADS};
use crate::{emit, scope};

// SAFETY: `Process` is plain integers.
static BLANK: Process = unsafe { core::mem::zeroed() };

/// The moment at which a hook meets a thread.
#[derive(Clone, Copy, PartialEq)]
pub enum Meeting {
    /// The current task has just made it.
    Birth,
    Life,
    /// It is the current task, and is exiting.
    Exit,
}

#[inline(always)]
pub fn find(group: Group) -> Option<&'static mut Process> {
    maps::value(PROCESSES.get_ptr_mut(group.address()))
}

/// Makes sure that the thread is counted in its process's account, and returns that.
#[inline(always)]
pub fn enrol(task: Task, meeting: Meeting) -> Option<&'static mut Process> {
    let group = task.group()?;
    let is_new_process = meeting == Meeting::Birth && task.is_leader();
    let known = if is_new_process { None } else { find(group) };
    if known.is_some() && meeting != Meeting::Birth && THREADS.get_ptr(task.address()).is_some() {
        return known;
    }
    let shared = maps::armed()?;
    let opened = known.is_none() && open(task, group, meeting, shared);
    let process = if known.is_some() { known } else { find(group) }?;
    if opened {
        fill_account(&mut process.account, task, group, is_new_process, shared);
    }
    let counted_ns = if task.start_ns() < shared.armed_at_ns { task.cpu_ns() } else { 0 };
    // Counted before it is listed, or it could end in between and take the count below zero.
    process.live_threads.fetch_add(1);
    match maps::insert_new(&THREADS, task.address(), &counted_ns) {
        Inserted::New => {
            process.account.threads_started.fetch_add(1);
            // A census can meet a thread just before its end and list it just after.
            if !task.is_dead() || THREADS.remove(task.address()).is_err() {
                return Some(process);
            }
        }
        Inserted::AlreadyThere => {}
        Inserted::NoRoom => count_no_room(task, meeting),
    }
    let was_last = process.live_threads.fetch_add(u64::MAX) == 1;
    if was_last && (opened || task.is_dead() && group.is_ending()) {
        _ = PROCESSES.remove(group.address());
        return None;
    }
    Some(process)
}

#[inline(always)]
fn count_no_room(task: Task, meeting: Meeting) {
    // Each hook tries again, but the loss is counted once.
    let first_try = meeting == Meeting::Birth || !has_overflowed();
    if first_try && scope::is_wanted(task) {
        emit::count_loss(Lost::TaskInMap);
    }
}

#[inline(always)]
pub fn has_overflowed() -> bool {
    maps::armed().is_some_and(|shared| shared.losses[Lost::TaskInMap as usize].count != 0)
}

/// Opens an account, unless the process is not ours or its end may already have been counted.
#[inline(always)]
fn open(task: Task, group: Group, meeting: Meeting, shared: &Shared) -> bool {
    let Some(leader) = task.leader() else { return false };
    if task.is_kernel_thread() || !scope::is_in_tree(task, shared.armed_at_ns) {
        return false;
    }
    let alone_at_exit = meeting == Meeting::Exit && group.never_had_a_second_thread();
    let leader_counted_lost = leader != task && leader.is_exiting() && has_overflowed();
    if group.is_ending() && !alone_at_exit || leader_counted_lost {
        return false;
    }
    match maps::insert_new(&PROCESSES, group.address(), &BLANK) {
        Inserted::New => true,
        Inserted::AlreadyThere => false,
        Inserted::NoRoom => {
            count_no_room(task, meeting);
            false
        }
    }
}

#[inline(always)]
fn fill_account(account: &mut Account, task: Task, group: Group, newborn: bool, shared: &Shared) {
    let Some(leader) = task.leader() else { return };
    account.process = leader.key();
    account.ns_pid = leader.nested_id();
    let forker = if newborn { Task::current() } else { leader.parent() };
    if let Some(parent) = forker.and_then(Task::leader) {
        account.parent = parent.key();
        account.parent_comm = parent.comm();
    }
    if !newborn {
        account.found = 1;
        group.read_released_usage(&mut Sum(&mut account.usage));
        // A leader that ended early stays out of the group's sums until the process is reaped.
        if leader != task && leader.is_zombie() {
            leader.read_usage(&mut Sum(&mut account.usage));
            leader.read_persona(&mut account.persona);
        }
        if leader.start_ns() >= shared.armed_at_ns {
            account.unreported_cpu_ns.fetch_add(account.usage[Counter::CpuNs as usize]);
        }
    }
}

/// Adds counters to a sum that other threads add to as well.
pub struct Sum<'a>(pub &'a mut Usage);

impl Tally for Sum<'_> {
    #[inline(always)]
    fn put(&mut self, counter: Counter, value: u64) {
        self.0[counter as usize].fetch_add(value);
    }
}

/// Fills in all of a report but its kind.
#[inline(always)]
pub fn fill_report(report: &mut Report, process: &Process, group: Group) {
    kernel::copy(&mut report.account, &process.account);
    report.time_ns = kernel::now_ns();
    report.oom_marked = group.is_oom_victim().into();
    (report.shown_user_ns, report.shown_system_ns) = group.shown_times_ns();
}
