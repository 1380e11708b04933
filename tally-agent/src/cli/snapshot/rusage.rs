//! The classic resource-usage view, in its traditional names and units.

use serde::Serialize;

use crate::event::Sample;

/// What Linux does not keep, or the caller may not read, is null.
#[derive(Default, Serialize)]
pub struct Rusage {
    utime: Option<u64>,
    stime: Option<u64>,
    maxrss: Option<u64>,
    ixrss: (),
    idrss: (),
    isrss: (),
    minflt: Option<u64>,
    majflt: Option<u64>,
    nswap: (),
    inblock: Option<u64>,
    outblock: Option<u64>,
    msgsnd: (),
    msgrcv: (),
    nsignals: (),
    nvcsw: Option<u64>,
    nivcsw: Option<u64>,
    vsize: Option<u64>,
    rss: Option<u64>,
    tsize: Option<u64>,
    dsize: Option<u64>,
    ssize: Option<u64>,
    runtime: Option<u64>,
    cow: (),
    start: Option<i64>,
}

impl Rusage {
    pub fn of(sample: &Sample) -> Self {
        let in_units_of = |unit: u64| move |value: Option<u64>| value.map(|value| value / unit);
        let [microseconds, kibibytes, blocks, pages] =
            [1000, 1024, 512, procfs::page_size()].map(in_units_of);
        let counters = &sample.counters;
        Self {
            utime: microseconds(counters.user_ns),
            stime: microseconds(counters.system_ns),
            maxrss: kibibytes(counters.peak_rss_bytes),
            minflt: counters.minor_faults,
            majflt: counters.major_faults,
            inblock: blocks(counters.read_bytes),
            outblock: blocks(counters.write_bytes),
            nvcsw: counters.voluntary_switches,
            nivcsw: counters.involuntary_switches,
            vsize: sample.vsize_bytes,
            rss: pages(sample.rss_bytes),
            tsize: pages(sample.text_bytes),
            dsize: pages(sample.data_bytes),
            ssize: pages(sample.stack_bytes),
            runtime: microseconds(counters.wall_ns),
            start: sample.identity.start_time.map(|start| start.unix_ns / 1000),
            ..Self::default()
        }
    }
}
