//! How records add up.

use crate::event::{Body, Counters, Loss, Record, Rollup, Stop, Timestamp, add};

/// Adds an exit or a sample; ignores anything else.
pub fn add_process(sum: &mut Rollup, record: &Record) {
    match &record.body {
        Body::Exit(exit) => {
            add_interval(sum, record.time, &exit.counters);
            sum.counters.add_lifetime(&exit.counters);
            sum.count += 1;
            sum.failed += u64::from(exit.outcome.failed());
            sum.oom_kills += u64::from(exit.outcome.oom_killed);
        }
        // A sample's other counters run from its birth, and its exit will bring them again.
        Body::Sample(sample) => add_interval(sum, record.time, &sample.counters),
        _ => {}
    }
}

pub fn add_rollup(sum: &mut Rollup, term: &Rollup) {
    if !is_empty(term) {
        add_interval(sum, term.since, &term.counters);
        sum.counters.add_lifetime(&term.counters);
        sum.count += term.count;
        sum.failed += term.failed;
        sum.oom_kills += term.oom_kills;
    }
}

pub fn is_empty(sum: &Rollup) -> bool {
    sum.since == Timestamp::default()
}

pub fn add_loss(sum: &mut Loss, term: &Loss) {
    sum.count += term.count;
    add(&mut sum.cpu_ns, term.cpu_ns);
    add(&mut sum.cpu_delta_ns, term.cpu_delta_ns);
}

pub fn combine_stops(total: &mut Stop, term: &Stop, combine: fn(u64, u64) -> u64) {
    total.exits_written = combine(total.exits_written, term.exits_written);
    total.exits_rolled_up = combine(total.exits_rolled_up, term.exits_rolled_up);
    total.exits_lost = combine(total.exits_lost, term.exits_lost);
    total.exits_seen = total.exits_written + total.exits_rolled_up + total.exits_lost;
}

fn add_interval(sum: &mut Rollup, time: Timestamp, terms: &Counters) {
    sum.since = if is_empty(sum) { time } else { sum.since.min(time) };
    sum.counters.add_interval(terms);
}
