use std::io::Read;

use super::*;
use crate::event::{Body, Exit, Rollup};

fn made(version: u16, numbers: &[(&str, u64)]) -> Vec<u8> {
    let layout = Layout::of(version).unwrap();
    let mut raw = vec![0; layout.bytes + if version > layout.version { 24 } else { 0 }];
    let name = [("ac_comm", u64::from_le_bytes(*b"worker\0\0")), ("version", version.into())];
    for (name, value) in name.iter().chain(numbers) {
        let Some(field) = layout.field(name) else { continue };
        let bytes = field.kind.bytes().min(8);
        raw[field.offset..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }
    raw
}

/// Exit codes and stray bytes are often small numbers, which look like versions.
fn random_dump(random: &mut fastrand::Rng) -> (Vec<Vec<u8>>, Vec<u8>) {
    let (mut structs, mut dump) = (Vec::new(), Vec::new());
    for _ in 0..random.usize(1..3) {
        let (version, has_strays) = (random.u16(3..=17), random.bool());
        for _ in 0..random.usize(2..5) {
            let mut alike =
                || [0, version.into(), random.u64(..20), random.u64(..)][random.usize(..4)];
            let numbers = ["ac_exitcode", "cpu_count", "ac_pid", "ac_etime", "ac_tgid", "ac_utime"];
            structs.push(made(version, &numbers.map(|name| (name, alike()))));
            dump.extend(structs.last().unwrap());
            dump.extend(&alike().to_le_bytes()[..if has_strays { 4 } else { 0 }]);
        }
    }
    (structs, dump)
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        (&mut self.0).take(self.1 as u64).read(buffer)
    }
}

/// Takes a dump through the reader and both outputs.
fn read(dump: impl Read) -> (Vec<Vec<u8>>, Option<String>) {
    let (mut reader, mut structs) = (Reader::new(dump, None), Vec::new());
    let (mut json, mut exits) = (JsonWriter::default(), Exits::default());
    let error = loop {
        let record = match reader.next_record() {
            Ok(Some(record)) => record,
            ending => break ending.err().map(|error| format!("{error:#}")),
        };
        let mut line = Vec::new();
        json.write(record, &mut line);
        serde_json::from_slice::<serde::de::IgnoredAny>(&line).unwrap();
        exits.add(record, None);
        structs.push(record.raw().to_vec());
    };
    exits.release_all();
    let mut encoder = crate::encode::Encoder::new(Default::default(), None);
    std::iter::from_fn(|| exits.pop()).for_each(|record| encoder.encode(&record, &mut Vec::new()));
    (structs, error)
}

#[test]
fn any_mix_of_versions_and_framings_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let (structs, dump) = random_dump(&mut random);
        let (found, error) = read(Trickle(&dump, random.usize(1..900)));
        assert!(found == structs && error.is_none(), "{error:?}: {dump:?}");
    }
}

#[test]
fn a_cut_anywhere_gives_the_whole_structs_and_the_offset() {
    for (version, strays) in [(14, 0), (14, 4), (15, 0), (3, 4)] {
        let one = made(version, &[("ac_exitcode", 9)]);
        let stride = one.len() + strays;
        let dump = [one.clone(), vec![0xaa; strays]].concat().repeat(3);
        for len in stride + 5..=dump.len() {
            let (structs, error) = read(&dump[..len]);
            assert_eq!(structs.len(), (len + strays) / stride, "{len}");
            let fault =
                len / stride * stride + if len % stride < one.len() { 0 } else { one.len() };
            let place = error.as_ref().and_then(|error| error.split(':').next());
            assert_eq!(place, (len % stride > 0).then(|| format!("at byte {fault}")).as_deref());
        }
    }
}

#[test]
fn a_newer_version_reads_wherever_its_length_shows() {
    let one = made(19, &[("ac_pid", 5)]);
    for (count, strays) in [(1, 0), (1, 4), (2, 0), (2, 4), (50, 0), (50, 4)] {
        let dump = [one.clone(), vec![0; strays]].concat().repeat(count);
        assert_eq!(read(&dump[..]), (vec![one.clone(); count], None));
    }
    let endless = [one, vec![1; 20_000]].concat();
    assert!(read(&endless[..]).1.unwrap().contains("its size cannot be told"));
}

/// `FUZZ_ROUNDS` makes a long run of it.
#[test]
fn fuzzed_dumps_never_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(2000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..rounds {
        let (_, mut dump) = random_dump(&mut random);
        for _ in 0..random.usize(1..12) {
            let at = [0, random.usize(..dump.len())][usize::from(random.u8(..20) > 0)];
            let run = at..dump.len().min(at + random.usize(1..200));
            match random.u8(..8) {
                0 if run.len() < dump.len() => drop(dump.drain(run)),
                1 => dump.extend_from_within(run),
                2 | 3 => dump[run].fill(0xff),
                4 => random.fill(&mut dump[run]),
                _ => dump[at] = random.u8(..40),
            }
        }
        let (structs, _) = read(&dump[..]);
        assert!(structs.iter().map(Vec::len).sum::<usize>() <= dump.len());
    }
}

/// Each thread is its id, its process's, its flags and its process's age in seconds.
fn summed(version: u16, threads: &[[u64; 4]]) -> (Vec<Exit>, Vec<Rollup>) {
    let mut exits = Exits::default();
    for &[tid, pid, flags, age_s] in threads {
        let ids = [("ac_pid", tid), ("ac_tgid", pid), ("ac_flag", flags), ("ac_uid", tid)];
        let costs = [("ac_utime", 1), ("ac_exitcode", tid << 8), ("ac_tgetime", age_s * 1_000_000)];
        let raw = made(version, &[&ids[..], &costs].concat());
        exits.add(Record::new(Layout::of(version).unwrap(), &raw).unwrap(), None);
    }
    exits.release_all();
    let mut sums = (Vec::new(), Vec::new());
    while let Some(record) = exits.pop() {
        match record.body {
            Body::Exit(exit) => sums.0.push(exit),
            Body::Rollup(rollup) => sums.1.push(rollup),
            other => panic!("{other:?}"),
        }
    }
    sums
}

const LAST: u64 = 0x20;

#[test]
fn a_process_has_its_leaders_identity_its_last_threads_outcome_and_every_threads_cost() {
    let threads = [[7, 7, 0, 1], [8, 7, LAST, 5], [0, 0, 0, 0], [20, 20, LAST, 0], [9, 7, 0, 5]];
    let (exits, rollups) = summed(14, &threads);
    let Exit { identity, counters, outcome, .. } = &exits[0];
    assert_eq!((identity.pid, identity.uid, outcome.exit_code), (7, Some(7), Some(8)));
    assert_eq!((counters.threads, counters.cpu_ns), (Some(3), Some(3000)));
    assert_eq!((counters.wall_ns, &counters.delays), (Some(5_000_000_000), &None));
    assert_eq!((exits.len(), rollups.len()), (2, 0));
}

#[test]
fn owners_of_one_pid_stay_apart_and_unfinished_ones_are_rolled_up() {
    let threads =
        [[7, 7, LAST, 0], [7, 7, LAST, 0], [31, 30, 0, 60], [30, 30, LAST, 0], [41, 40, 0, 0]];
    let (exits, rollups) = summed(14, &threads);
    assert!(exits.len() == 3 && exits.iter().all(|exit| exit.counters.threads == Some(1)));
    assert!(rollups.len() == 2 && rollups.iter().all(|r| r.counters.cpu_delta_ns == Some(1000)));
}

#[test]
fn before_version_12_each_thread_is_an_exit() {
    let (exits, _) = summed(11, &[[7, 7, 0, 0], [8, 7, 0, 0], [0, 0, 0, 0]]);
    let found: Vec<_> =
        exits.iter().map(|exit| (exit.identity.pid, exit.counters.threads)).collect();
    assert_eq!(found, [(7, None), (8, None)]);
    assert!(Exits::start(11).unavailable.contains_key("threads"));
    assert!(!Exits::start(12).unavailable.contains_key("threads"));
}
