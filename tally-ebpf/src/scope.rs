//! Which processes the user asked for.
//!
//! A process never joins a tree, so one outside it is not tracked at all. It can join a cgroup, so
//! one outside that is counted, but nothing about it is read from its memory or sent.

use crate::kernel::Task;
use crate::maps::{PROCESSES, setting};

const MAX_ANCESTORS: usize = 64;

/// Whether a task that has no account belongs to the `--pid` tree.
#[inline(never)]
pub fn is_in_tree(task: Task, armed_at_ns: u64) -> bool {
    let root_pid = setting!(root_pid);
    if root_pid == 0 {
        return true;
    }
    // This covers orphans' children, whose ancestors no longer lead to the root.
    let parent_group = task.parent().and_then(Task::group);
    if parent_group.is_some_and(|group| PROCESSES.get_ptr(group.address()).is_some()) {
        return true;
    }
    let mut next = Some(task);
    for _ in 0..MAX_ANCESTORS {
        let Some(ancestor) = next else { break };
        match ancestor.pid() {
            0 => break,
            // A younger process has only reused the root's pid.
            pid if pid == root_pid => {
                return ancestor.leader().is_some_and(|leader| leader.start_ns() < armed_at_ns);
            }
            _ => next = ancestor.parent(),
        }
    }
    false
}

/// Whether the agent is to hear of a tracked task now.
#[inline(always)]
pub fn is_wanted(task: Task) -> bool {
    if setting!(descendants_only) != 0 && task.pid() == setting!(root_pid) {
        return false;
    }
    let cgroup_id = setting!(cgroup_id);
    cgroup_id == 0 || task.is_within_cgroup(cgroup_id)
}
