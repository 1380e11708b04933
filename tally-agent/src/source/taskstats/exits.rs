//! Sums threads' structs into the records that `tally watch` writes.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Record as Struct;
use super::thread::Thread;
use crate::event::{Body, Exit, Outcome, Record, Rollup, SCHEMA, Start, Text, Timestamp};

/// A slow thread's struct can follow that of its process's last, so this many exits wait for one.
const MAX_HELD: usize = 1024;

/// The most processes that can have ended threads while others live.
const MAX_UNFINISHED: usize = 32_768;

/// Begin times are whole seconds, so two threads that end together can seem this far apart.
const SLACK_NS: u64 = 2_000_000_000;

const CORE_DUMPED: i32 = 0x80;

/// Threads go in, and `exit` and `rollup` records come out of [`Exits::pop`].
#[derive(Default)]
pub struct Exits {
    /// Each process's threads so far, summed.
    processes: HashMap<u32, Thread>,
    /// The pids whose last thread has come, oldest first.
    held: VecDeque<u32>,
    ready: VecDeque<Record>,
}

impl Exits {
    /// The `start` record for structs of this version.
    pub fn start(version: u16) -> Start {
        let mut unavailable = vec![
            ("argv", "taskstats holds no arguments, paths, cgroups or process ids"),
            ("cpu_ns", "taskstats CPU time is tick-based, and 0 for most short processes"),
            ("cow_faults", "taskstats does not count them"),
        ];
        if version < 12 {
            unavailable.push((
                "threads",
                "before version 12 threads cannot be grouped, so each is an exit",
            ));
        }
        Start {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION").into(),
            unavailable: unavailable
                .into_iter()
                .map(|(field, why)| (field.into(), why.into()))
                .collect(),
            ..Start::default()
        }
    }

    /// Adds a struct. A live one is given the time, which the struct knows only to the second.
    pub fn add(&mut self, record: Struct, now: Option<Timestamp>) {
        let Some(mut thread) = Thread::new(record) else { return };
        thread.ended = now.unwrap_or(thread.ended);
        let pid = thread.identity.pid;
        if self.processes.get(&pid).is_some_and(|process| !is_sibling(&thread, process)) {
            self.held.retain(|&held| held != pid);
            self.release(pid);
        }
        if thread.is_last {
            self.held.push_back(pid);
        }
        match self.processes.entry(pid) {
            Entry::Occupied(process) => absorb(process.into_mut(), thread),
            Entry::Vacant(place) => _ = place.insert(thread),
        }
        if self.held.len() > MAX_HELD {
            self.held.pop_front().into_iter().for_each(|oldest| self.release(oldest));
        }
        if self.processes.len() > MAX_UNFINISHED + MAX_HELD {
            self.release_all();
        }
    }

    /// Stops waiting for more threads of the processes that had ended by `time`.
    pub fn release_ended(&mut self, time: Timestamp) {
        while let Some(pid) = self.held.pop_front_if(|pid| self.processes[pid].ended <= time) {
            self.release(pid);
        }
    }

    /// Stops waiting altogether. Ended threads of unfinished processes become `rollup` records.
    pub fn release_all(&mut self) {
        self.release_ended(Timestamp { unix_ns: i64::MAX });
        let mut unfinished: Vec<_> = self.processes.keys().copied().collect();
        unfinished.sort_unstable();
        unfinished.into_iter().for_each(|pid| self.release(pid));
    }

    pub fn pop(&mut self) -> Option<Record> {
        self.ready.pop_front()
    }

    fn release(&mut self, pid: u32) {
        self.ready.extend(self.processes.remove(&pid).map(into_record));
    }
}

/// Tells a further thread of `process` from one of a later owner of its pid.
fn is_sibling(thread: &Thread, process: &Thread) -> bool {
    let age_ns = |thread: &Thread| thread.counters.wall_ns.unwrap_or(0);
    let is_younger = age_ns(thread).saturating_add(SLACK_NS) < age_ns(process);
    let repeats_a_role = thread.is_last || (thread.is_leader && process.is_leader);
    let could_be_late =
        !repeats_a_role && thread.ended.unix_ns.abs_diff(process.ended.unix_ns) <= SLACK_NS;
    !is_younger && (!process.is_last || could_be_late)
}

fn absorb(process: &mut Thread, thread: Thread) {
    let wall_ns = process.counters.wall_ns.max(thread.counters.wall_ns);
    process.counters.add_interval(&thread.counters);
    process.counters.add_lifetime(&thread.counters);
    process.counters.wall_ns = wall_ns;
    // Only the thread that wrote the core knows of it.
    let core_dumped = (process.wait_status | thread.wait_status) & CORE_DUMPED;
    if thread.is_last {
        process.wait_status = thread.wait_status;
    }
    process.wait_status |= core_dumped;
    if thread.is_leader {
        process.identity = thread.identity;
    }
    process.ended = process.ended.max(thread.ended);
    process.is_leader |= thread.is_leader;
    process.is_last |= thread.is_last;
}

fn into_record(process: Thread) -> Record {
    let Thread { mut identity, mut counters, ended: time, .. } = process;
    if !process.is_last {
        counters.wall_ns = None;
        let (comm, uid) = (Some(identity.comm), identity.uid);
        let reason = Text::new_static("unfinished");
        let rollup = Rollup { comm, uid, since: time, counters, reason, ..Rollup::default() };
        return Record { time, body: Body::Rollup(rollup) };
    }
    let start_ns = counters.wall_ns.map(|age_ns| time.unix_ns.saturating_sub_unsigned(age_ns));
    identity.start_time = start_ns.map(|unix_ns| Timestamp { unix_ns });
    let outcome = Outcome::from_wait_status(process.wait_status);
    Record { time, body: Body::Exit(Exit { identity, counters, outcome, ..Exit::default() }) }
}
