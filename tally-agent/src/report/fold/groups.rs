//! Totals and percentiles for each value of a key.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Key, Order, Totals};
use crate::event::Text;
use crate::report::histogram::Histogram;
use crate::source::stream::{Kind, Number, Row};

/// A group's value of the key; `None` for the rows that lack it.
pub type Name<'a> = Option<&'a str>;

/// The processes that share a value of the key.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub totals: Totals,
    /// Over single exits, as is `wall_ns`.
    pub cpu_ns: Histogram,
    pub wall_ns: Histogram,
}

/// Rows grouped by a key. Its memory follows the number of groups.
pub struct Groups {
    pub key: Key,
    named: HashMap<Text, Group>,
    unnamed: Option<Group>,
    max_names: usize,
}

impl Groups {
    pub fn new(key: Key) -> Self {
        Self::bounded(key, usize::MAX)
    }

    /// Names past the first `max_names` join the group that has none.
    pub fn bounded(key: Key, max_names: usize) -> Self {
        Self { key, named: HashMap::default(), unnamed: None, max_names }
    }

    pub fn add(&mut self, row: &Row) {
        if !row.is_cost() {
            return;
        }
        let name = self.key.of(row);
        if let Some(group) = name.as_deref().and_then(|name| self.named.get_mut(name)) {
            return group.add(row);
        }
        match name.filter(|_| !self.is_full()) {
            Some(name) => self.named.entry(name.into()).or_default().add(row),
            None => self.unnamed.get_or_insert_default().add(row),
        }
    }

    pub fn is_full(&self) -> bool {
        self.named.len() >= self.max_names
    }

    pub fn get(&self, name: Name) -> Option<&Group> {
        name.map_or(self.unnamed.as_ref(), |name| self.named.get(name))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Name<'_>, &Group)> {
        let named = self.named.iter().map(|(name, group)| (Some(name.as_str()), group));
        named.chain(self.unnamed.iter().map(|group| (None, group)))
    }

    pub fn sorted(&self, order: Order) -> Vec<(Name<'_>, &Group)> {
        let mut groups: Vec<_> = self.iter().collect();
        groups.sort_by_cached_key(|&(name, group)| (Reverse(order.weight(&group.totals)), name));
        groups
    }

    pub fn total(&self) -> Totals {
        self.iter().map(|(_, group)| &group.totals).sum()
    }
}

impl Group {
    fn add(&mut self, row: &Row) {
        self.totals.add(row);
        if row.kind == Kind::Exit {
            row.number(Number::CpuNs).into_iter().for_each(|ns| self.cpu_ns.record(ns));
            row.number(Number::WallNs).into_iter().for_each(|ns| self.wall_ns.record(ns));
        }
    }
}
