use std::io::{Read, pipe};
use std::os::fd::OwnedFd;
use std::path::Path;

use serde_json::Value;

use super::*;
use crate::event::{Counters, Exit, Fault, Identity, Placement, Sample, Start};
use crate::sink::{LogFile, Rotation};

fn process(name: u32, cgroup: u32) -> (Identity, Counters) {
    let placement = Placement { cgroup: Some(format!("/{cgroup}").into()), ..Default::default() };
    let (comm, argv) = (format!("p{name}").into(), Some(["x".repeat(500).into()].into()));
    let identity = Identity { comm, uid: Some(7), argv, placement, ..Default::default() };
    (identity, Counters { cpu_ns: Some(10), cpu_delta_ns: Some(3), ..Default::default() })
}

fn exit(name: u32, cgroup: u32) -> Record {
    let (identity, counters) = process(name, cgroup);
    Record::now(Body::Exit(Exit { identity, counters, ..Default::default() }))
}

fn started(destination: Destination, settings: Settings) -> Output {
    let mut output = Output::new(destination, settings).unwrap();
    output.accept(&Record::now(Body::Start(Start::default())));
    output.flush().unwrap();
    output
}

fn log_file(path: &Path, rotation: Option<Rotation>) -> Destination {
    Destination::open(LogFile { path: path.into(), mode: None, group: None, rotation }).unwrap()
}

fn parse(text: &str) -> Vec<Value> {
    assert!(text.ends_with('\n'));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn sum(records: &[Value], field: &str) -> u64 {
    records.iter().filter_map(|record| record[field].as_u64()).sum()
}

/// What the output makes of the records when nothing is in its way.
fn written(settings: Settings, records: impl IntoIterator<Item = Record>) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut output = started(log_file(file.path(), None), settings);
    records.into_iter().for_each(|record| output.accept(&record));
    output.finish().unwrap();
    parse(&std::fs::read_to_string(file.path()).unwrap())
}

fn only_failures() -> Settings {
    Settings { filter: Filter { only_failed: true, ..Filter::default() }, ..Settings::default() }
}

fn assert_accounts_for(exits: u64, records: &[Value]) {
    assert!(records.iter().zip(0..).all(|(record, seq)| record["seq"] == seq));
    let of =
        |kind: &str| -> Vec<_> { records.iter().filter(|r| r["type"] == kind).cloned().collect() };
    let stop = records.last().unwrap();
    assert_eq!(stop["exits_seen"], exits);
    assert_eq!(stop["exits_written"], of("exit").len());
    assert_eq!(stop["exits_rolled_up"], sum(&of("rollup"), "count"));
    assert_eq!(stop["exits_lost"], sum(&of("loss"), "count"));
    assert_eq!((sum(records, "cpu_ns"), sum(records, "cpu_delta_ns")), (10 * exits, 3 * exits));
}

#[test]
fn rollups_give_up_comm_and_then_cgroup() {
    let records = written(only_failures(), (0..9000).map(|n| exit(n, n / 4)));
    assert_accounts_for(9000, &records);
    let with = |comm, cgroup| {
        let shape = |r: &&Value| (r["comm"].is_string(), r["cgroup"].is_string()) == (comm, cgroup);
        records.iter().filter(|record| record["reason"] == "filter").filter(shape).count()
    };
    assert_eq!([with(true, true), with(false, true), with(false, false)], [2048, 1024, 1]);
}

#[test]
fn a_rolled_up_sample_adds_only_its_cpu_delta() {
    let (identity, counters) = process(0, 0);
    let sample = Record::now(Body::Sample(Sample { identity, counters, ..Default::default() }));
    let records = written(only_failures(), [sample, exit(0, 0)]);
    let fields = ["count", "cpu_ns", "cpu_delta_ns", "minor_faults"];
    assert_eq!(fields.map(|field| records[1][field].as_u64()), [Some(1), Some(10), Some(6), None]);
}

#[test]
fn past_the_rate_exits_are_summed_and_faults_counted_but_an_oom_kill_is_written() {
    let mut victim = Exit::default();
    victim.outcome.oom_killed = true;
    let last = [Body::Fault(Fault::default()), Body::Exit(victim)].map(Record::now);
    let settings = Settings { max_rate: Some(5), ..Settings::default() };
    let records = written(settings, (0..50).map(|_| exit(0, 0)).chain(last));
    assert_eq!(records[6]["oom_killed"], true);
    assert_eq!((&records[7]["reason"], &records[7]["count"]), (&"rate".into(), &45.into()));
    assert_eq!((&records[8]["what"], &records[8]["count"]), (&"fault".into(), &1.into()));
}

#[test]
fn a_reader_that_never_resumes_still_finds_whole_lines_and_the_totals() {
    let (mut reader, writer) = pipe().unwrap();
    let destination = Destination::from_file(OwnedFd::from(writer).into()).unwrap();
    let mut output = started(destination, Settings { queue_bytes: 2 << 20, ..Settings::default() });
    (0..20_000).for_each(|n| output.accept(&exit(n, n)));
    let asked_at = Instant::now() - Duration::from_secs(1);
    output.finish_unless(|| Some(asked_at)).unwrap();
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    let records = parse(&text);
    assert_accounts_for(20_000, &records);
    assert_eq!(records.last().unwrap()["exits_lost"], 0);
}

#[test]
fn rotation_keeps_the_newest_files_and_opens_each_with_start() {
    let directory = tempfile::tempdir().unwrap();
    let rotation = Rotation { size_bytes: 64 << 10, keep: 3 };
    let mut output =
        started(log_file(&directory.path().join("t"), Some(rotation)), Settings::default());
    (0..2000).for_each(|n| output.accept(&exit(n, 0)));
    output.finish().unwrap();

    assert_eq!(directory.path().read_dir().unwrap().count(), 4);
    let mut numbers = Vec::new();
    for name in ["t.3", "t.2", "t.1", "t"] {
        let text = std::fs::read_to_string(directory.path().join(name)).unwrap();
        assert!(text.len() <= 64 << 10 && (name == "t" || text.len() > 63 << 10));
        let records = parse(&text);
        assert_eq!(
            (&records[0]["type"], &records[0]["continued"]),
            (&"start".into(), &true.into())
        );
        numbers.extend(records.iter().map(|record| record["seq"].as_u64().unwrap()));
    }
    assert!(numbers.is_sorted_by(|a, b| a + 1 == *b) && numbers.last() > Some(&2001));
}
