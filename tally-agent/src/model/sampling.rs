//! The table's side of sampling: the census, the requests to /proc, and the `sample` records.
//!
//! A census gives each process's counters, which then wait for /proc. If the process exits
//! meanwhile, its exit takes over the CPU time and there is no sample.

use std::cmp::Reverse;

use tally_common::message::{Counter, ProcessKey, Report, Thread};

use super::names::Image;
use super::{Purpose, Reading, Request, Table};
use crate::event::{Body, Placement, Record, Sample};
use crate::source::kernel::RawPath;

#[derive(Default)]
pub struct Sampling {
    /// Whether the census under way has met one of its threads.
    listed: bool,
    /// How many censuses in a row have not.
    missed: u8,
    /// The threads counted so far in this census, or a whole process that waits for /proc.
    pending: Option<Box<Pending>>,
    requested: bool,
    /// The user and system times in its latest sample.
    written_split_ns: Option<(u64, u64)>,
    /// Readings that hold only if the rings do not show that the process ended before them.
    pub readings: Vec<Reading>,
}

struct Pending {
    /// Its `unreported_cpu_ns` is the time that this sample is to report.
    report: Report,
    placement: Placement,
    /// The image at the census, if an exec has replaced it since.
    replaced_image: Option<Image>,
}

impl Sampling {
    pub fn note_replaced(&mut self, image: Image) {
        if let Some(pending) = &mut self.pending
            && pending.report.account.persona.exec_id == image.exec_id
        {
            pending.replaced_image = Some(image);
        }
    }

    pub fn unwritten_cpu_ns(&self) -> u64 {
        self.pending.as_ref().map_or(0, |pending| pending.report.account.unreported_cpu_ns)
    }
}

impl Table {
    pub(super) fn count_thread(&mut self, thread: &Thread, cgroup: RawPath) {
        let placement = self.placement(cgroup);
        let sampling = &mut self.process(thread.report.account.process).sampling;
        let unwritten_ns = sampling.unwritten_cpu_ns();
        // Only the first thread's sum of ended threads is sure to hold none that are listed.
        if !std::mem::replace(&mut sampling.listed, true) {
            sampling.pending = None;
        }
        let first = || Box::new(Pending { report: thread.report, placement, replaced_image: None });
        let account = &mut sampling.pending.get_or_insert_with(first).report.account;
        account.unreported_cpu_ns = unwritten_ns + thread.cpu_delta_ns;
        account.threads_started = thread.report.account.threads_started;
        for (sum, own) in account.usage.iter_mut().zip(thread.usage) {
            *sum = sum.wrapping_add(own);
        }
    }

    /// Returns what to read for the processes that are new or have used CPU.
    pub fn end_census(&mut self, emit: &mut impl FnMut(&Record)) -> Vec<Request> {
        let (mut requests, mut gone) = (Vec::new(), Vec::new());
        for (&key, process) in &mut self.processes {
            let sampling = &mut process.sampling;
            sampling.missed =
                if std::mem::take(&mut sampling.listed) { 0 } else { sampling.missed + 1 };
            // One census can miss a process whose exit is on its way. After two it was lost.
            if sampling.missed == 2 {
                gone.push(key);
            } else if sampling.written_split_ns.is_some() && sampling.unwritten_cpu_ns() == 0 {
                sampling.pending = None;
            } else if let Some(pending) = &sampling.pending
                && !std::mem::replace(&mut sampling.requested, true)
            {
                let with_image = process.image.is_none() && pending.report.account.described == 0;
                requests.push(Request { process: key, purpose: Purpose::Sample { with_image } });
            }
        }
        gone.into_iter().for_each(|key| self.forget(key, emit));
        self.processes.shrink_to(2 * self.processes.len());
        self.looks.shrink_to(2 * self.looks.len());
        requests.sort_unstable_by_key(|request| request.process);
        requests
    }

    /// Whether a process was missing from the last census and has not delivered its exit: it can be
    /// reaped before it leaves its CPU for the last time.
    pub fn awaits_exit(&self) -> bool {
        self.processes.values().any(|process| process.sampling.missed > 0)
    }

    /// Returns the looks at memory that have become due.
    pub fn due_looks(&mut self, now_ns: u64) -> Vec<Request> {
        let (mut requests, mut later) = (Vec::new(), Vec::new());
        let planned = self.looks.len();
        while let Some(&Reverse((due_ns, key))) = self.looks.peek()
            && due_ns <= now_ns
        {
            self.looks.pop();
            if let Some(process) = self.processes.get_mut(&key)
                && process.footprint.due_ns == Some(due_ns)
            {
                let (purpose, next) = process.footprint.look(key.start_ns, now_ns, planned);
                later.extend(next.map(|due_ns| Reverse((due_ns, key))));
                requests.push(Request { process: key, purpose });
            }
        }
        self.looks.extend(later);
        requests
    }

    /// Takes a reading. Call [`Self::settle`] once the rings have been drained after it.
    pub fn stage(&mut self, reading: Reading) {
        let key = reading.request.process;
        if let Some(process) = self.processes.get_mut(&key) {
            process.sampling.readings.push(reading);
            self.with_readings.push(key);
        }
    }

    /// Uses the staged readings of the processes that are still alive.
    pub fn settle(&mut self, emit: &mut impl FnMut(&Record)) {
        for key in std::mem::take(&mut self.with_readings) {
            let Some(process) = self.processes.get_mut(&key) else { continue };
            let readings = std::mem::take(&mut process.sampling.readings);
            for reading in &readings {
                process.footprint.note(reading);
                // It had grown, and may not have finished.
                if matches!(reading.request.purpose, Purpose::Look { .. })
                    && reading.smaps.is_some()
                {
                    let due = process.footprint.plan(key.start_ns, reading.at_ns);
                    self.looks.extend(due.map(|due_ns| Reverse((due_ns, key))));
                }
            }
            for reading in readings {
                if matches!(reading.request.purpose, Purpose::Sample { .. }) {
                    self.write_sample(key, Some(reading), emit);
                }
            }
        }
    }

    /// Writes every sample that still waits for /proc, without it.
    pub fn stop_waiting(&mut self, emit: &mut impl FnMut(&Record)) {
        let waiting = self.processes.iter().filter(|(_, it)| it.sampling.pending.is_some());
        let waiting: Vec<_> = waiting.map(|(&key, _)| key).collect();
        waiting.into_iter().for_each(|key| self.write_sample(key, None, emit));
    }

    /// Drops a process that will have no exit, but not the CPU time that a census claimed for it.
    pub(super) fn forget(&mut self, key: ProcessKey, emit: &mut impl FnMut(&Record)) {
        self.write_sample(key, None, emit);
        self.processes.remove(&key);
    }

    fn write_sample(
        &mut self,
        key: ProcessKey,
        reading: Option<Reading>,
        emit: &mut impl FnMut(&Record),
    ) {
        let Some(process) = self.processes.get_mut(&key) else { return };
        process.sampling.requested = false;
        let Some(pending) = process.sampling.pending.take() else { return };
        let Pending { mut report, placement, replaced_image } = *pending;
        // The kernel keeps either time from going back only between readings that it has shown.
        if let Some(written_ns) = process.sampling.written_split_ns {
            (report.shown_user_ns, report.shown_system_ns) = written_ns;
            // A thread that ends during a census is missing from its sums, but not from its claims.
            let account = &mut report.account;
            let cpu_ns = &mut account.usage[Counter::CpuNs as usize];
            *cpu_ns = (*cpu_ns).max(written_ns.0 + written_ns.1 + account.unreported_cpu_ns);
        }
        let mut sample = Sample { counters: self.measured.counters(&report), ..Sample::default() };
        process.sampling.written_split_ns = sample.counters.user_ns.zip(sample.counters.system_ns);
        if let Some(Reading { sizes, smaps, smaps_skipped, image, .. }) = reading {
            if let (None, Some(found)) = (&process.image, image) {
                process.image = self.names.found_image(found, report.account.persona.exec_id);
            }
            sizes.inspect(|sizes| sizes.fill(&mut sample));
            (sample.smaps, sample.smaps_skipped) = (smaps, smaps_skipped);
        }
        let image = replaced_image.or_else(|| process.image.clone());
        sample.identity = self.names.identity(&report.account, image, placement);
        emit(&Record { time: self.names.time(report.time_ns), body: Body::Sample(sample) });
    }
}
