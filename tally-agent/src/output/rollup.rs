//! Sums, in bounded memory, of the records that get no line of their own.

use foldhash::HashMap;

use super::sum;
use crate::event::{Body, Identity, Record, Rollup, Text};

/// With this many groups, new ones do without `comm`.
const NAMED_GROUPS: usize = 2048;

/// With this many, the rest goes into the overflow group.
const GROUPS: usize = 3072;

/// Why a record was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Filter,
    Rate,
    Queue,
    Shutdown,
}

impl Reason {
    pub fn name(self) -> Text {
        Text::new_static(match self {
            Self::Filter => "filter",
            Self::Rate => "rate",
            Self::Queue => "queue",
            Self::Shutdown => "shutdown",
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    reason: Reason,
    comm: Option<Text>,
    uid: Option<u32>,
    cgroup: Option<Text>,
}

#[derive(Default)]
pub struct Rollups {
    groups: HashMap<Key, Box<Rollup>>,
}

impl Rollups {
    /// Adds an exit or a sample; ignores anything else.
    pub fn add(&mut self, record: &Record, reason: Reason) {
        let identity = match &record.body {
            Body::Exit(exit) => &exit.identity,
            Body::Sample(sample) => &sample.identity,
            _ => return,
        };
        let (key, placed) = self.key(identity, reason);
        let group = self.groups.entry(key).or_insert_with_key(|key| {
            Box::new(Rollup {
                comm: key.comm.clone(),
                uid: key.uid,
                user: identity.user.clone().filter(|_| placed),
                placement: if placed { identity.placement.clone() } else { Default::default() },
                reason: reason.name(),
                ..Rollup::default()
            })
        });
        sum::add_process(group, record);
    }

    /// The finest group that exists or has room, and whether it keeps the user and the cgroup.
    fn key(&self, identity: &Identity, reason: Reason) -> (Key, bool) {
        let admits = |key: &Key, limit| self.groups.len() < limit || self.groups.contains_key(key);
        let (comm, cgroup) = (Some(identity.comm.clone()), identity.placement.cgroup.clone());
        let mut key = Key { reason, comm, uid: identity.uid, cgroup };
        if admits(&key, NAMED_GROUPS) {
            return (key, true);
        }
        key.comm = None;
        if admits(&key, GROUPS) {
            return (key, true);
        }
        (Key { uid: None, cgroup: None, ..key }, false)
    }

    /// Removes groups as the iterator is advanced.
    pub fn take(&mut self) -> impl Iterator<Item = Rollup> {
        self.groups.extract_if(|_, _| true).map(|(_, group)| *group)
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }
}
