//! Empties the rings into the model, each process's faults before its exit.

use anyhow::Result;
use tally_common::message::Fault;

use crate::event::{Consumer, Loss};
use crate::model::Table;
use crate::probe::Probes;
use crate::source::clock;
use crate::source::cursor::{Callbacks, Cursor};
use crate::source::kernel::{FaultRing, Message, RawPath};

/// More than a ring holds, so that only a storm which outruns the agent is cut off.
const MAX_FAULTS_PER_RING: usize = 1 << 19;

/// Returns whether any process forked, ran exec or exited.
pub fn drain(probes: &mut Probes, table: &mut Table, consumer: &mut impl Consumer) -> Result<bool> {
    let mut heard = false;
    let mut into = Destination { table, consumer, lost_faults: 0 };
    let mut faults_read_to_ns = into.read_faults(&mut probes.faults)?;
    probes.lifecycle.drain(|bytes| {
        let message = Message::parse(bytes)?;
        heard = true;
        if matches!(message, Message::Exit(exit, _) if exit.time_ns > faults_read_to_ns) {
            faults_read_to_ns = into.read_faults(&mut probes.faults)?;
        }
        match &message {
            Message::Fork(fork) => into.consumer.notice(fork.child.pid as u32),
            Message::Image(image, _) => into.consumer.notice(image.process.pid as u32),
            _ => {}
        }
        into.table.apply(message, &mut |record| into.consumer.accept(record));
        Ok(())
    })?;
    super::report(Loss::of("ring", "fault", into.lost_faults), consumer);
    Ok(heard)
}

struct Destination<'a, C> {
    table: &'a mut Table,
    consumer: &'a mut C,
    lost_faults: u64,
}

impl<C: Consumer> Destination<'_, C> {
    /// Returns the time up to which every fault has been read.
    fn read_faults(&mut self, cursor: &mut Cursor<FaultRing>) -> Result<u64> {
        let now_ns = clock::boot_ns();
        cursor.read_poll(self, Some(cursor.rings().len() * MAX_FAULTS_PER_RING))?;
        Ok(now_ns)
    }
}

impl<C: Consumer> Callbacks<FaultRing> for Destination<'_, C> {
    fn event(&mut self, cpu: usize, (fault, file): (&Fault, RawPath)) {
        self.table.fault(cpu as u32, fault, file, &mut |record| self.consumer.accept(record));
    }

    fn lost(&mut self, _cpu: usize, faults: u64) {
        self.lost_faults += faults;
    }
}
