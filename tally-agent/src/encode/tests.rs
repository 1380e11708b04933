use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::event::{Body, Exit, FaultSite, Identity, Placement, Smaps, Text};

fn text(rng: &mut Rng, longest: usize) -> Text {
    let alphabets = ["ab/ ", "a\"\\\n\t\u{8}\u{c}\r", "\u{1}\u{1b}\u{7f}\u{9b}\u{202e}", "aé€😀"];
    let alphabet: Vec<char> = alphabets[rng.usize(..alphabets.len())].chars().collect();
    (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn exit(rng: &mut Rng, arguments: usize, longest_argument: usize, longest_path: usize) -> Record {
    let argv = (0..rng.usize(..=arguments)).map(|_| text(rng, longest_argument)).collect();
    let mut path = || text(rng, longest_path);
    let identity = Identity {
        comm: path(),
        exe: Some(path()),
        cwd: Some(path()),
        argv: Some(argv),
        forked: true,
        placement: Placement { cgroup: Some(path()), unit: Some(path()), ..Default::default() },
        ..Default::default()
    };
    let sites = (0..5).map(|faults| FaultSite { mapping: path(), faults }).collect();
    let smaps = Some(Smaps { pss_bytes: u64::MAX, ..Default::default() });
    let exit = Exit { identity, smaps, fault_sites: Some(sites), ..Default::default() };
    Record { time: Timestamp { unix_ns: rng.i64(..) }, body: Body::Exit(exit) }
}

fn line(format: Format, record: &Record) -> String {
    let mut out = Vec::new();
    Encoder::new(format, Some("h")).encode(record, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn a_record_reads_back_as_serde_would_write_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let record = exit(&mut rng, 8, 40, 40);
        let line = line(Format::Json, &record);
        assert!(line.starts_with(r#"{"type":"exit","time":""#));
        assert!(!line.trim_end().contains(|c: char| c.is_control() || c == '\u{202e}'), "{line}");
        let mut written: Value = serde_json::from_str(&line).unwrap();
        for added in ["host", "run_id", "seq"] {
            written.as_object_mut().unwrap().remove(added).unwrap();
        }
        assert_eq!(written, serde_json::to_value(&record).unwrap());
        let instant = jiff::Timestamp::from_nanosecond(record.time.unix_ns.into()).unwrap();
        assert_eq!(written["time"], format!("{instant:.9}"));
    }
}

#[test]
fn any_record_fits_and_keeps_an_exact_prefix_of_argv() {
    let mut rng = Rng::with_seed(2);
    let shapes = [(20_000, 2, 30), (3, 20_000, 30), (3, 10, 4096), (50, 500, 4096)];
    for (arguments, longest_argument, longest_path) in shapes.repeat(8) {
        let record = exit(&mut rng, arguments, longest_argument, longest_path);
        let Body::Exit(Exit { identity, .. }) = &record.body else { unreachable!() };
        let argv = identity.argv.as_ref().unwrap();
        for (format, argv_at, flag_at) in [
            (Format::Json, "/argv", "/argv_truncated"),
            (Format::Ecs, "/process/args", "/tally/argv_truncated"),
        ] {
            let line = line(format, &record);
            assert!(line.len() <= MAX_LINE_BYTES);
            let written: Value = serde_json::from_str(&line).unwrap();
            let kept: Vec<Text> =
                serde_json::from_value(written.pointer(argv_at).unwrap().clone()).unwrap();
            assert!(argv.join("\0").starts_with(&kept.join("\0")));
            assert_eq!(written.pointer(flag_at).is_some(), kept != **argv);
            assert!(kept == **argv || line.len() > MAX_LINE_BYTES - 64, "cut too much");
        }
    }
}

#[test]
fn lines_of_any_kind_share_one_sequence() {
    let (mut encoder, mut out) = (Encoder::new(Format::Json, None), Vec::new());
    let record = exit(&mut Rng::with_seed(3), 3, 50_000, 10);
    let extra = json!({ "note": "\u{9b}".repeat(500) });
    encoder.encode(&record, &mut out);
    encoder.encode_with(&record, &extra, &mut out).unwrap();
    encoder.encode_other("note", record.time, &extra, &mut out).unwrap();
    assert!(encoder.encode_other("note", record.time, &7, &mut out).is_err());
    let out = String::from_utf8(out).unwrap();
    assert_eq!(out.lines().count(), 3);
    for (seq, line) in out.lines().enumerate() {
        assert!(line.len() < MAX_LINE_BYTES && !line.contains('\u{9b}'));
        let written: Value = serde_json::from_str(line).unwrap();
        assert_eq!((&written["seq"], written["note"] == extra["note"]), (&json!(seq), seq > 0));
    }
}
