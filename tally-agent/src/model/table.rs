//! The table of live processes: joins each one's fork, exec, faults and exit into one record.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use tally_common::message::{self, Counter, Kind, ProcessKey, Report, Site};

use super::footprint::Footprint;
use super::names::Image;
use super::sampling::Sampling;
use super::sites::Sites;
use super::{Measured, Names};
use crate::event::{Access, Body, Exit, Fault, Outcome, Placement, Record, Text, Timestamp};
use crate::source::kernel::{Message, RawPath};

pub struct Table {
    pub(super) processes: HashMap<ProcessKey, Process>,
    pub(super) names: Names,
    pub(super) measured: Measured,
    faults: FaultPolicy,
    /// Planned looks at memory, earliest first. One that was replanned or outlived is ignored.
    pub(super) looks: BinaryHeap<Reverse<(u64, ProcessKey)>>,
    /// Processes with readings that wait for [`Table::settle`].
    pub(super) with_readings: Vec<ProcessKey>,
}

#[derive(Clone, Copy)]
pub struct FaultPolicy {
    /// How many faults a sample stands for.
    pub period: u64,
    /// Whether each gets a record.
    pub events: bool,
}

#[derive(Default)]
pub(super) struct Process {
    pub image: Option<Image>,
    pub footprint: Footprint,
    pub sampling: Sampling,
    sites: Sites,
}

impl Table {
    pub fn new(names: Names, measured: Measured, faults: FaultPolicy) -> Self {
        Self {
            processes: HashMap::default(),
            names,
            measured,
            faults,
            looks: BinaryHeap::new(),
            with_readings: Vec::new(),
        }
    }

    /// Sets the wall-clock time at which the boot clock read 0.
    pub fn set_boot_time(&mut self, boot_time: Timestamp) {
        self.names.boot_time = boot_time;
    }

    pub fn apply(&mut self, message: Message, emit: &mut impl FnMut(&Record)) {
        match message {
            Message::Fork(fork) => {
                let parent = self.processes.get(&fork.parent).and_then(|it| it.image.as_ref());
                let image = parent.filter(|image| image.exec_id == fork.exec_id).cloned();
                self.process(fork.child).image = image;
            }
            Message::Image(header, text) => {
                let image = self.names.image(header, text);
                let Process { image: known, sampling, .. } = self.process(header.process);
                // By its exit a program may have rewritten its arguments, so an earlier copy wins.
                let has_earlier = known.as_ref().is_some_and(|it| it.exec_id == image.exec_id);
                if (header.kind == Kind::EXEC || !has_earlier)
                    && let Some(replaced) = known.replace(image)
                {
                    sampling.note_replaced(replaced);
                }
            }
            Message::Exit(report, cgroup) => emit(&self.exit(report, cgroup)),
            Message::ExitOutOfScope(report) => self.forget(report.account.process, emit),
            Message::Thread(thread, cgroup) => self.count_thread(thread, cgroup),
        }
    }

    /// Any message can be the first of its process: rings lose some, and overtake each other.
    pub(super) fn process(&mut self, key: ProcessKey) -> &mut Process {
        self.processes.entry(key).or_insert_with(|| {
            let mut process = Process::default();
            let due = process.footprint.plan(key.start_ns, key.start_ns);
            self.looks.extend(due.map(|due_ns| Reverse((due_ns, key))));
            process
        })
    }

    pub(super) fn placement(&mut self, cgroup: RawPath) -> Placement {
        if self.measured.cgroups { self.names.placement(cgroup) } else { Placement::default() }
    }

    fn exit(&mut self, report: &Report, cgroup: RawPath) -> Record {
        let account = &report.account;
        let Process { image, mut footprint, sampling, sites } =
            self.processes.remove(&account.process).unwrap_or_default();
        // A later reading may be of another process with the same pid.
        let in_life = sampling.readings.iter().filter(|reading| reading.at_ns < report.time_ns);
        in_life.for_each(|reading| footprint.note(reading));
        let (smaps, smaps_skipped) = footprint.at_exit(report.time_ns);

        let mut counters = self.measured.counters(report);
        counters.cpu_delta_ns = Some(account.unreported_cpu_ns + sampling.unwritten_cpu_ns());
        let mut outcome = Outcome::from_wait_status(account.persona.wait_status as i32);
        // The killer also marks a process that was dying anyway.
        outcome.oom_killed = report.oom_marked != 0 && outcome.signal == Some(libc::SIGKILL as u8);
        let faults =
            [Counter::MinorFaults, Counter::MajorFaults].map(|it| account.usage[it as usize]);
        let faults: u64 = faults.iter().sum();
        let placement = self.placement(cgroup);
        let exit = Exit {
            identity: self.names.identity(account, image, placement),
            counters,
            outcome,
            smaps,
            smaps_skipped,
            // Under one period, a chance sample would put every fault at one arbitrary site.
            fault_sites: sites.top(faults).filter(|_| faults >= self.faults.period),
            gc: None,
        };
        Record { time: self.names.time(report.time_ns), body: Body::Exit(exit) }
    }

    /// Takes a fault from the ring of `cpu`.
    pub fn fault(
        &mut self,
        cpu: u32,
        fault: &message::Fault,
        file: RawPath,
        emit: &mut impl FnMut(&Record),
    ) {
        let named = match fault.site {
            Site::FILE => self.names.path(file),
            Site::HEAP => Some(Text::new_static("[heap]")),
            Site::STACK => Some(Text::new_static("[stack]")),
            Site::ANON => Some(Text::new_static("[anon]")),
            _ => None,
        };
        let mapping = named.unwrap_or(Text::new_static("[unknown]"));
        let (key, major, period) = (fault.process, fault.major != 0, self.faults.period);
        // Sampling covers major faults too, so these extra events stay out of the sites.
        if !major {
            let process = self.process(key);
            process.sites.add(&mapping, period);
            let due = process.footprint.plan(key.start_ns, fault.time_ns);
            self.looks.extend(due.map(|due_ns| Reverse((due_ns, key))));
        }
        if self.faults.events {
            let body = Body::Fault(Fault {
                id: self.names.id(key),
                pid: key.pid as u32,
                tid: fault.tid,
                cpu,
                access: match fault.access {
                    message::Access::READ => Some(Access::Read),
                    message::Access::WRITE => Some(Access::Write),
                    message::Access::EXEC => Some(Access::Exec),
                    _ => None,
                },
                major,
                mapping,
                offset: Some(fault.offset).filter(|&offset| offset != message::Fault::NO_OFFSET),
                weight: if major { 1 } else { period },
            });
            emit(&Record { time: self.names.time(fault.time_ns), body });
        }
    }
}
