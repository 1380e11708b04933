//! What a batch of lines says, in a form that can stand in for them if they are never written.

use std::ops::AddAssign;

use super::sum;
use crate::event::{Body, Loss, Record, Rollup, Stop};

#[derive(Default)]
pub struct Ledger {
    /// The batch's share of `stop`.
    pub exits: Stop,
    /// Its exits, samples and rollups.
    pub sum: Rollup,
    /// Its losses of exits.
    pub lost: Loss,
    /// How many of its lines are in neither.
    pub others: u64,
}

impl Ledger {
    pub fn enter(&mut self, record: &Record) {
        match &record.body {
            Body::Exit(_) => {
                self.exits.exits_written += 1;
                sum::add_process(&mut self.sum, record);
            }
            Body::Sample(_) => sum::add_process(&mut self.sum, record),
            Body::Rollup(rollup) => {
                self.exits.exits_rolled_up += rollup.count;
                sum::add_rollup(&mut self.sum, rollup);
            }
            Body::Loss(loss) if loss.what == "exit" => {
                self.exits.exits_lost += loss.count;
                sum::add_loss(&mut self.lost, loss);
            }
            _ => self.others += 1,
        }
    }
}

impl AddAssign for Ledger {
    fn add_assign(&mut self, other: Self) {
        sum::combine_stops(&mut self.exits, &other.exits, u64::saturating_add);
        sum::add_rollup(&mut self.sum, &other.sum);
        sum::add_loss(&mut self.lost, &other.lost);
        self.others += other.others;
    }
}
