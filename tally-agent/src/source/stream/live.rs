//! Rows from the records of a running agent.

use super::{Argv, Kind, Label, Number, Row};
use crate::event::{Body, Counters, Identity, Placement, Record, Text};

/// Live records feed only tables, so the row leaves out the counters that no table shows.
impl<'a> From<&'a Record> for Row<'a> {
    fn from(record: &'a Record) -> Self {
        let mut row = Self::new(Kind::Other);
        row.time = Some(record.time);
        row.kind = match &record.body {
            Body::Exit(exit) => {
                row.set_identity(&exit.identity);
                row.set_counters(&exit.counters);
                row.set_labels([(Label::SignalName, exit.outcome.signal_name.as_ref())]);
                row.set_numbers([
                    (Number::ExitCode, exit.outcome.exit_code.map(u64::from)),
                    (Number::Signal, exit.outcome.signal.map(u64::from)),
                    (Number::OomKilled, exit.outcome.oom_killed.then_some(1)),
                ]);
                Kind::Exit
            }
            Body::Sample(sample) => {
                row.set_identity(&sample.identity);
                row.set_counters(&sample.counters);
                row.set_numbers([(Number::RssBytes, sample.rss_bytes)]);
                Kind::Sample
            }
            Body::Rollup(sum) => {
                row.set_placement(&sum.placement);
                row.set_counters(&sum.counters);
                row.set_labels([
                    (Label::Comm, sum.comm.as_ref()),
                    (Label::User, sum.user.as_ref()),
                    (Label::Reason, Some(&sum.reason)),
                ]);
                row.set_numbers([
                    (Number::Uid, sum.uid.map(u64::from)),
                    (Number::Count, Some(sum.count)),
                    (Number::Failed, Some(sum.failed)),
                    (Number::OomKills, Some(sum.oom_kills)),
                ]);
                Kind::Rollup
            }
            Body::Loss(loss) => {
                row.set_labels([
                    (Label::Stage, Some(&loss.stage)),
                    (Label::What, Some(&loss.what)),
                ]);
                row.set_numbers([
                    (Number::Count, Some(loss.count)),
                    (Number::CpuDeltaNs, loss.cpu_delta_ns),
                ]);
                Kind::Loss
            }
            Body::Start(start) => {
                row.set_numbers([(Number::SampleIntervalNs, start.sample_interval_ns)]);
                Kind::Start
            }
            Body::Stop(_) => Kind::Stop,
            _ => Kind::Other,
        };
        row
    }
}

impl<'a> Row<'a> {
    fn set_labels<const N: usize>(&mut self, fields: [(Label, Option<&'a Text>); N]) {
        for (field, value) in fields {
            if let Some(value) = value {
                self.set_label(field, value);
            }
        }
    }

    fn set_numbers<const N: usize>(&mut self, fields: [(Number, Option<u64>); N]) {
        for (field, value) in fields {
            if let Some(value) = value {
                self.set_number(field, value);
            }
        }
    }

    fn set_identity(&mut self, who: &'a Identity) {
        self.set_labels([
            (Label::Id, who.id.as_ref()),
            (Label::ParentId, who.parent_id.as_ref()),
            (Label::ParentComm, who.parent_comm.as_ref()),
            (Label::User, who.user.as_ref()),
            (Label::Comm, Some(&who.comm)),
            (Label::Exe, who.exe.as_ref()),
        ]);
        self.set_numbers([
            (Number::Pid, Some(who.pid.into())),
            (Number::Uid, who.uid.map(u64::from)),
            (Number::Preexisting, who.preexisting.then_some(1)),
        ]);
        self.set_placement(&who.placement);
        self.argv = who.argv.as_deref().map(Argv::Words);
    }

    fn set_placement(&mut self, place: &'a Placement) {
        self.set_labels([
            (Label::Cgroup, place.cgroup.as_ref()),
            (Label::ContainerId, place.container_id.as_ref()),
            (Label::PodUid, place.pod_uid.as_ref()),
            (Label::Unit, place.unit.as_ref()),
        ]);
    }

    fn set_counters(&mut self, cost: &Counters) {
        self.set_numbers([
            (Number::WallNs, cost.wall_ns),
            (Number::CpuNs, cost.cpu_ns),
            (Number::CpuDeltaNs, cost.cpu_delta_ns),
            (Number::PeakRssBytes, cost.peak_rss_bytes),
            (Number::MinorFaults, cost.minor_faults),
            (Number::MajorFaults, cost.major_faults),
            (Number::ReadBytes, cost.read_bytes),
            (Number::WriteBytes, cost.write_bytes),
        ]);
    }
}
