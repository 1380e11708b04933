//! Which rows an answer is about.

use std::ops::RangeInclusive;

use crate::event::Timestamp;
use crate::filter::{Filter, Subject};
use crate::source::stream::{Argv, Kind, Label, Number, Row};

/// The filters of `watch`, and those that only a recording allows.
#[derive(Clone)]
pub struct Selection {
    pub filter: Filter,
    pub only_oom: bool,
    pub period: RangeInclusive<Timestamp>,
}

impl Selection {
    pub const ALL_TIME: RangeInclusive<Timestamp> =
        Timestamp { unix_ns: i64::MIN }..=Timestamp { unix_ns: i64::MAX };

    pub fn is_in_period(&self, row: &Row) -> bool {
        row.time.map_or(self.period == Self::ALL_TIME, |time| self.period.contains(&time))
    }

    /// Whether all that the row stands for is wanted.
    pub fn selects(&self, row: &Row) -> bool {
        let [count, failed, oom_kills] = row.exits();
        let is_all = |part| part == count && count > 0;
        row.is_cost()
            && self.is_in_period(row)
            && (!self.only_oom || is_all(oom_kills))
            && self.passes(row, is_all(failed), is_all(oom_kills))
    }

    /// The wanted exits of a rollup that also holds others: their number is all that is known.
    pub fn part_of<'a>(&self, row: &Row<'a>) -> Option<Row<'a>> {
        if row.kind != Kind::Rollup || !self.is_in_period(row) {
            return None;
        }
        let [_, failed, oom_kills] = row.exits();
        let count = if self.only_oom { oom_kills } else { failed };
        let wants_outcome = self.only_oom || self.filter.only_failed;
        (wants_outcome && count > 0 && self.passes(row, true, self.only_oom)).then(|| {
            let mut part = Row::new(Kind::Rollup);
            part.time = row.time;
            for &field in Label::ALL {
                row.label(field).into_iter().for_each(|value| part.set_label(field, value));
            }
            row.number(Number::Uid).into_iter().for_each(|uid| part.set_number(Number::Uid, uid));
            part.set_number(Number::Count, count);
            part.set_number(Number::Failed, count);
            part.set_number(Number::OomKills, oom_kills);
            part
        })
    }

    fn passes(&self, row: &Row, failed: bool, oom_killed: bool) -> bool {
        let argv = row.argv.filter(|_| self.filter.reads_text()).map(Argv::words);
        // A sum's figures say nothing of any one process in it.
        let own =
            |field| row.number(field).filter(|_| matches!(row.kind, Kind::Exit | Kind::Sample));
        self.filter.passes(&Subject {
            comm: row.label(Label::Comm).unwrap_or_default(),
            exe: row.label(Label::Exe),
            argv: argv.as_deref().unwrap_or_default(),
            uid: row.number(Number::Uid).and_then(|uid| uid.try_into().ok()),
            cpu_ns: own(Number::CpuNs),
            wall_ns: own(Number::WallNs),
            peak_rss_bytes: own(Number::PeakRssBytes).max(own(Number::RssBytes)),
            failed,
            oom_killed,
        })
    }
}
