//! A task's cgroup in the hierarchy that the agent chose. A task pins its cgroup's names until it is freed, so they
//! can be read even after `rmdir`.

use tally_common::layout::Field;
use tally_common::message::{MAX_CGROUP_DEPTH, MAX_PATH};

use super::{Task, Typed};
use crate::emit::Scratch;

impl Task {
    #[inline(always)]
    fn cgroup_node(self) -> Option<Typed> {
        let state = self.0.follow(Field::TaskCgroups)?.follow(Field::CssSetState)?;
        state.follow(Field::StateCgroup)?.follow(Field::CgroupNode)
    }

    #[inline(never)]
    pub fn is_within_cgroup(self, id: u64) -> bool {
        let mut next = self.cgroup_node();
        for _ in 0..MAX_CGROUP_DEPTH {
            let Some(node) = next else { break };
            if node.read::<u64>(Field::NodeId) == id {
                return true;
            }
            next = node.follow(Field::NodeParent);
        }
        false
    }

    /// Appends the cgroup's path, or nothing if it is past the limits.
    #[inline(never)]
    pub fn push_cgroup(self, text: &mut Scratch) {
        let start = text.length();
        let Some(mut node) = self.cgroup_node() else { return };
        for _ in 0..MAX_CGROUP_DEPTH {
            let Some(parent) = node.follow(Field::NodeParent) else { return text.push_root() };
            if !text.push_name(node.read(Field::NodeName))
                || text.length() - start > MAX_PATH as u64
            {
                break;
            }
            node = parent;
        }
        text.truncate(start);
    }
}
