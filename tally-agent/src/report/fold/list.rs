//! Single exits, in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Order, Totals};
use crate::event::{Text, Timestamp};
use crate::source::stream::{Kind, Label, Number, Row};

/// The lines of the first `limit` exits: the newest, unless there is another order.
pub struct List {
    order: Option<Order>,
    limit: usize,
    /// The one that comes last is on top.
    kept: BinaryHeap<(Rank, Box<str>)>,
    pub exits: u64,
}

type Rank = (Reverse<u64>, Text, Reverse<(Option<Timestamp>, u64)>);

impl List {
    pub fn new(order: Option<Order>, limit: usize) -> Self {
        Self { order, limit, kept: BinaryHeap::new(), exits: 0 }
    }

    pub fn add(&mut self, row: &Row) {
        if row.kind != Kind::Exit {
            return;
        }
        self.exits += 1;
        let (weight, name) = match self.order {
            None => (0, None),
            Some(Order::Name) => (0, row.label(Label::Comm)),
            // The list shows a process's whole life.
            Some(Order::Cpu) => (row.or_zero(Number::CpuNs), None),
            Some(order) => (order.weight(&Totals::of(row)), None),
        };
        let rank =
            (Reverse(weight), name.unwrap_or_default().into(), Reverse((row.time, self.exits)));
        if self.kept.len() < self.limit {
            self.kept.push((rank, row.line.into()));
        } else if let Some(mut last) = self.kept.peek_mut().filter(|last| rank < last.0) {
            *last = (rank, row.line.into());
        }
    }

    pub fn into_lines(self) -> Vec<Box<str>> {
        let mut kept = self.kept.into_vec();
        kept.sort_unstable();
        kept.into_iter().map(|(_, line)| line).collect()
    }
}
