//! What the agent says of its own run.

use std::collections::BTreeMap;

use super::{Counters, Placement, Text, Timestamp, sparse};

sparse! {
    /// The first line: every hook is attached, so any later exit is covered.
    pub struct Start {
        /// The version of the record format.
        pub schema: u32,
        /// tally's version.
        pub version: Text,
        /// The kernel's release.
        pub kernel: Option<Text>,
        /// The kernel's id for this boot.
        pub boot_id: Option<Text>,
        /// How often live processes are sampled: no record's `cpu_delta_ns` was used longer ago.
        pub sample_interval_ns: Option<u64>,
        /// The fields that this run cannot measure, each with the reason.
        pub unavailable: BTreeMap<Text, Text>,
        /// This line opens a new file of a run that began earlier.
        pub continued: bool,
    }
}

sparse! {
    /// Records that were filtered out or could not be queued, summed.
    pub struct Rollup {
        /// Their name, unless there were too many groups to keep it.
        pub comm: Option<Text>,
        /// Their user id; absent in the overflow group.
        pub uid: Option<u32>,
        /// The host's name for `uid`.
        pub user: Option<Text>,
        #[serde(flatten)]
        pub placement: Placement,
        /// The time of the first record in the sum.
        pub since: Timestamp,
        /// How many exits.
        pub count: u64,
        /// How many of them failed.
        pub failed: u64,
        /// How many of them the out-of-memory killer ended.
        pub oom_kills: u64,
        #[serde(flatten)]
        pub counters: Counters,
        /// Why they were not written one by one.
        pub reason: Text,
    }
}

sparse! {
    /// Something was lost.
    pub struct Loss {
        /// Where, such as `ring`, `map` or `probe`.
        pub stage: Text,
        /// What, such as `exit`, `exec` or `fault`.
        pub what: Text,
        /// How many.
        pub count: u64,
        /// For exits: the whole-life CPU time of those processes.
        pub cpu_ns: Option<u64>,
        /// For exits: the part of `cpu_ns` that no earlier record counted.
        pub cpu_delta_ns: Option<u64>,
    }
}

sparse! {
    /// The last line.
    pub struct Stop {
        /// Exits in scope: the sum of the other three.
        pub exits_seen: u64,
        /// Exits that got their own record.
        pub exits_written: u64,
        /// Exits summed into `rollup` records.
        pub exits_rolled_up: u64,
        /// Exits counted in `loss` records.
        pub exits_lost: u64,
    }
}

impl Loss {
    /// A loss of `count` things, unless that is none.
    pub fn of(stage: &'static str, what: &'static str, count: u64) -> Option<Self> {
        let (stage, what) = (Text::new_static(stage), Text::new_static(what));
        (count > 0).then_some(Self { stage, what, count, ..Self::default() })
    }
}
