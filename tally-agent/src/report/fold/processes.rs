//! Every process, joined from its records and linked to its parent. Records may come in any order.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;

use super::cadence::{Cadence, sum_since};
use super::{Key, Totals};
use crate::event::{Text, Timestamp};
use crate::report::text::shortened;
use crate::source::stream::{Kind, Label, Number, Row};

const MAX_COMMAND_CHARS: usize = 2000;

/// Which processes keep their [`Details`].
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Those that started others: enough for a tree.
    Parents,
    /// The selected ones too: enough for a timeline.
    Selected,
}

/// One process, or the sum of some that have no records of their own.
#[derive(Default)]
pub struct Process {
    /// A place in [`Processes::list`].
    pub parent: Option<u32>,
    pub host: Text,
    pub comm: Text,
    /// One of its records is selected. Others are kept as ancestors.
    pub selected: bool,
    /// How many processes it stands for, if it is a sum.
    pub sum_of: Option<u64>,
    pub failed: u64,
    /// From its selected records.
    pub cpu_ns: u64,
    /// Of its latest record: an exit, if there is one.
    latest: Option<(bool, Option<Timestamp>)>,
    pub details: Option<Box<Details>>,
}

/// What a process's latest record says.
#[derive(Serialize)]
pub struct Details {
    pub command: Box<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Text>,
    /// Absent while it lives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub io_bytes: Option<u64>,
    pub preexisting: bool,
}

/// CPU time that a process used up to `until`: since `since`, or else since its previous record.
pub(super) struct Spell {
    pub process: u32,
    pub until: Timestamp,
    pub since: Option<Timestamp>,
    pub cpu_ns: u64,
}

pub struct Processes {
    detail: Detail,
    by_id: IndexMap<Box<str>, Process, RandomState>,
    pub(super) spells: Vec<Spell>,
    pub(super) cadence: Cadence,
    /// The earliest record's time, and whether it is not a `start`.
    earliest: Option<(Timestamp, bool)>,
}

impl Processes {
    pub fn new(detail: Detail) -> Self {
        Self {
            detail,
            by_id: IndexMap::default(),
            spells: Vec::new(),
            cadence: Cadence::default(),
            earliest: None,
        }
    }

    pub fn list(&self) -> &indexmap::map::Slice<Box<str>, Process> {
        self.by_id.as_slice()
    }

    /// Where a timeline cuts off what began before the recording. Without a `start` record, all
    /// that is known of that is that preexisting processes did.
    pub(super) fn floor(&self, preexisting: bool) -> i64 {
        let known = self.earliest.filter(|&(_, lacks_start)| preexisting || !lacks_start);
        known.map_or(i64::MIN, |(time, _)| time.unix_ns)
    }

    pub fn add(&mut self, row: &Row, selected: bool) {
        let this = row.time.map(|time| (time, row.kind != Kind::Start));
        self.earliest = self.earliest.into_iter().chain(this).min();
        self.cadence.add(row);
        let (index, since) = match row.kind {
            Kind::Exit | Kind::Sample => (self.add_process(row, selected), None),
            Kind::Rollup | Kind::Loss if selected => (self.add_sum(row), sum_since(row)),
            _ => return,
        };
        let cpu_ns = if selected { row.or_zero(Number::CpuDeltaNs) } else { 0 };
        if selected {
            let process = &mut self.by_id[index];
            process.selected = true;
            process.failed = process.failed.saturating_add(row.exits()[1]);
            process.cpu_ns = process.cpu_ns.saturating_add(cpu_ns);
        }
        if let Some(until) = row.time.filter(|_| self.detail == Detail::Selected) {
            self.spells.push(Spell { process: index as u32, until, since, cpu_ns });
        }
    }

    fn add_process(&mut self, row: &Row, selected: bool) -> usize {
        let parent_comm = row.label(Label::ParentComm).unwrap_or("(unknown)");
        let parent = row.label(Label::ParentId).map(|id| self.find(id, parent_comm, row) as u32);
        let known = self.by_id.len();
        let comm = row.label(Label::Comm).unwrap_or("(unknown)");
        let index = match row.label(Label::Id) {
            Some(id) => self.find(id, comm, row),
            None => self.find(&format!("\0{known}"), comm, row),
        };

        // Children usually end first, so that their parent is known by the time of its exit.
        let may_be_parent = index < known || row.kind == Kind::Sample;
        let process = &mut self.by_id[index];
        let this = Some((row.kind == Kind::Exit, row.time));
        if this >= process.latest {
            (process.latest, process.comm) = (this, comm.into());
            process.parent = parent.or(process.parent);
            if may_be_parent || (selected && self.detail == Detail::Selected) {
                process.details = Some(Box::new(Details::of(row)));
            }
        }
        index
    }

    fn add_sum(&mut self, row: &Row) -> usize {
        let name = match row.kind {
            Kind::Rollup => format!("{} (rolled up)", row.label(Label::Comm).unwrap_or("others")),
            _ => "(lost)".into(),
        };
        let host = row.label(Label::Host).unwrap_or_default();
        let index = self.find(&format!("\0{host}\0{name}"), &name, row);
        let count = self.by_id[index].sum_of.get_or_insert(0);
        *count = count.saturating_add(row.or_zero(Number::Count));
        index
    }

    fn find(&mut self, id: &str, comm: &str, row: &Row) -> usize {
        self.by_id.get_index_of(id).unwrap_or_else(|| {
            let host = row.label(Label::Host).unwrap_or_default().into();
            let process = Process { host, comm: comm.into(), ..Process::default() };
            self.by_id.insert_full(id.into(), process).0
        })
    }
}

impl Process {
    /// The time of its latest record.
    pub fn last_seen(&self) -> Option<Timestamp> {
        self.latest?.1
    }

    pub(super) fn birth_ns(&self) -> Option<i64> {
        let wall_ns = self.details.as_ref()?.wall_ns.unwrap_or(0);
        Some(self.last_seen()?.unix_ns.saturating_sub_unsigned(wall_ns))
    }
}

impl Details {
    fn of(row: &Row) -> Self {
        let totals = Totals::of(row);
        Self {
            command: shortened(&row.command(), MAX_COMMAND_CHARS).into(),
            pid: row.number(Number::Pid),
            user: Key::User.of(row).map(Text::from),
            status: row.status().map(Text::from),
            wall_ns: row.number(Number::WallNs),
            peak_rss_bytes: totals.peak_rss_bytes,
            faults: totals.faults(),
            io_bytes: totals.io_bytes(),
            preexisting: row.flag(Number::Preexisting),
        }
    }
}
