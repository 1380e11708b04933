//! What rows are grouped and sorted by.

use std::borrow::Cow;

use clap::ValueEnum;

use super::Totals;
use crate::source::stream::{Label, Number, Row};

/// What the processes of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Key {
    Comm,
    Exe,
    User,
    Unit,
    Cgroup,
    Container,
    Pod,
    Parent,
    Host,
}

impl Key {
    /// Its name on the command line and in JSON.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn of<'a>(self, row: &Row<'a>) -> Option<Cow<'a, str>> {
        let label = row.label(match self {
            Self::Comm => Label::Comm,
            Self::Exe => Label::Exe,
            Self::User => Label::User,
            Self::Unit => Label::Unit,
            Self::Cgroup => Label::Cgroup,
            Self::Container => Label::ContainerId,
            Self::Pod => Label::PodUid,
            Self::Parent => Label::ParentComm,
            Self::Host => Label::Host,
        });
        match (label, self) {
            (None, Self::User) => row.number(Number::Uid).map(|uid| uid.to_string().into()),
            _ => label.map(Cow::Borrowed),
        }
    }
}

/// What comes first: the greatest of a figure, or the first name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Order {
    Cpu,
    Count,
    Failed,
    Wall,
    #[value(alias = "rss", alias = "mem")]
    Memory,
    Faults,
    Io,
    Read,
    Write,
    Name,
}

impl Order {
    /// Greater weights come first, and equal ones go by name.
    pub fn weight(self, totals: &Totals) -> u64 {
        let sum = |field| totals.sum(field).unwrap_or(0);
        match self {
            Self::Cpu => totals.cpu_ns.unwrap_or(0),
            Self::Count => totals.count,
            Self::Failed => totals.failed,
            Self::Wall => sum(Number::WallNs),
            Self::Memory => totals.peak_rss_bytes.unwrap_or(0),
            Self::Faults => totals.faults().unwrap_or(0),
            Self::Io => totals.io_bytes().unwrap_or(0),
            Self::Read => sum(Number::ReadBytes),
            Self::Write => sum(Number::WriteBytes),
            Self::Name => 0,
        }
    }
}
