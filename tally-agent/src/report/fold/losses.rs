//! What the agent said it lost or summed, to be stated under any answer.

use std::collections::BTreeMap;

use crate::event::Text;
use crate::report::units::{counted, duration};
use crate::source::stream::{Kind, Label, Number, Row};

/// Counts from `loss` and `rollup` records.
#[derive(Clone, Default)]
pub struct Losses {
    /// By what was lost, and at which stage.
    lost: BTreeMap<(Text, Text), Amount>,
    /// By reason.
    rolled_up: BTreeMap<Text, Amount>,
}

#[derive(Clone, Default)]
struct Amount {
    count: u64,
    cpu_ns: u64,
}

impl Losses {
    pub fn add(&mut self, row: &Row) {
        let label = |field| Text::new(row.label(field).unwrap_or("unknown"));
        let amount = match row.kind {
            Kind::Loss => self.lost.entry((label(Label::What), label(Label::Stage))).or_default(),
            Kind::Rollup => self.rolled_up.entry(label(Label::Reason)).or_default(),
            _ => return,
        };
        amount.count = amount.count.saturating_add(row.or_zero(Number::Count));
        amount.cpu_ns = amount.cpu_ns.saturating_add(row.or_zero(Number::CpuDeltaNs));
    }

    /// One sentence for each kind of loss.
    pub fn lost(&self) -> impl Iterator<Item = String> {
        self.lost.iter().map(|((what, stage), amount)| {
            let cpu = match amount.cpu_ns {
                0 => String::new(),
                ns => format!(", with {} of CPU that belongs to no name", duration(ns)),
            };
            format!("lost: {} ({stage}){cpu}", counted(amount.count, what))
        })
    }

    /// One sentence for each kind of loss and each reason for rollups.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.lost().chain(self.rolled_up.iter().map(|(reason, amount)| {
            let (exits, cpu) = (counted(amount.count, "exit"), duration(amount.cpu_ns));
            format!("rolled up: {exits} and {cpu} of CPU ({reason}), known only as sums")
        }))
    }
}
