//! Sums, in bounded memory, of the records that get no line of their own.

use foldhash::HashMap;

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
}

impl Reason {
    pub fn name(self) -> Text {
        Text::new_static(match self {
            Self::Filter => "filter",
            Self::Rate => "rate",
            Self::Queue => "queue",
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
        let (identity, counters) = match &record.body {
            Body::Exit(exit) => (&exit.identity, &exit.counters),
            Body::Sample(sample) => (&sample.identity, &sample.counters),
            _ => return,
        };
        let (key, placed) = self.key(identity, reason);
        let group = self.groups.entry(key).or_insert_with_key(|key| {
            Box::new(Rollup {
                comm: key.comm.clone(),
                uid: key.uid,
                user: identity.user.clone().filter(|_| placed),
                placement: if placed { identity.placement.clone() } else { Default::default() },
                since: record.time,
                reason: reason.name(),
                ..Rollup::default()
            })
        });
        group.since = group.since.min(record.time);
        group.counters.add_interval(counters);
        // A sample's other counters run from its birth, and its exit will bring them again.
        if let Body::Exit(exit) = &record.body {
            group.counters.add_lifetime(counters);
            group.count += 1;
            group.failed += u64::from(exit.outcome.failed());
            group.oom_kills += u64::from(exit.outcome.oom_killed);
        }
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
