//! Streams as they really arrive.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tally_tests::{Guard, MIB};

use super::{Desk, Run, build, process, tool, with};

/// Long enough for several blocks, and so for several threads.
fn storm() -> Run {
    let mut run = Run::new("storm", "alpha", 0);
    for n in 0..6000 {
        run.add(
            "exit",
            n.into(),
            process(n + 2, ["sh", "grép", "a\\b"][n as usize % 3], (1, "cron"), n.into()),
        );
    }
    run.stop(6000);
    run
}

#[test]
fn saved_and_shipped_forms_give_the_same_answer() {
    let (run, text) = (storm(), storm().text());
    let desk = Desk::with(&run);
    let expected = desk.report("a.jsonl --threads 1").stdout;
    let each = |change: &dyn Fn(&str) -> String| {
        run.lines.iter().map(|line| change(line)).collect::<String>()
    };
    let added =
        json!({"date": 1.5e9, "kubernetes": {"comm": "x", "labels": [{"type": "y"}]}, "@v": null});
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); 8] = [
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("byte-order mark", format!("\u{feff}{text}").into()),
        ("UTF-16", utf16),
        ("blank lines", text.replace('\n', "\n\n \t\r\n").into()),
        ("no last newline", text.trim_end().into()),
        (
            "spaces",
            each(&|line| format!(" {} \n", line.replace("\":", "\": ").replace(",\"", ", \"")))
                .into(),
        ),
        (
            "added fields",
            each(&|line| format!("{}\n", with(line.parse().unwrap(), added.clone()))).into(),
        ),
        (
            "unknown types",
            each(&|line| format!("{line}\n{}\n", r#"{"type":"new","run_id":"storm","count":[]}"#))
                .into(),
        ),
    ];
    for (form, bytes) in forms {
        desk.write("b.jsonl", bytes);
        let output = desk.report("b.jsonl --threads 3");
        assert_eq!(String::from_utf8(output.stdout), String::from_utf8(expected.clone()), "{form}");
    }
    let from_stdin =
        desk.command("--threads 2").stdin(File::open(desk.path("a.jsonl")).unwrap()).output();
    assert_eq!(from_stdin.unwrap().stdout, expected);
}

#[test]
fn compressed_files_are_known_by_their_contents() {
    let desk = Desk::with(&storm());
    for compressor in ["gzip", "zstd"] {
        let Some(program) = tool(&format!("TALLY_{}", compressor.to_uppercase()), compressor)
        else {
            return;
        };
        let packed =
            Command::new(program).arg("-c").arg(desk.path("a.jsonl")).output().unwrap().stdout;
        desk.write("a.1", &packed);
        assert_eq!(desk.lines("a.1"), desk.lines("a.jsonl"));
        desk.write("twice", packed.repeat(2));
        assert_eq!(desk.lines("twice").last().unwrap(), "duplicates: 6002 lines ignored");
        desk.write("torn", &packed[..packed.len() / 2]);
        let lines = desk.lines("torn");
        assert!(desk.json("torn", &["count"])[0][0].as_u64() > Some(500), "{lines:#?}");
        assert_eq!(lines.last().unwrap(), "cut short: torn ends before its compressed data does");
    }
}

#[test]
fn overlapping_files_count_each_line_once_and_a_missing_one_is_noticed() {
    let run = storm();
    let desk = Desk::with(&run);
    for (name, range) in [("1", 0..2500), ("2", 2000..4000), ("3", 3990..6002)] {
        desk.write(name, run.lines[range].join("\n"));
    }
    let whole = desk.lines("a.jsonl");
    assert_eq!(
        desk.lines("3 1 2"),
        [&whole[..], &["duplicates: 510 lines ignored".into()]].concat()
    );
    let note = "missing: 1490 lines of the run on alpha for 6.00s from 2027-01-01 00:00:00";
    assert_eq!(desk.lines("1 3").last().unwrap(), note);
}

#[test]
fn bad_lines_are_counted_and_the_first_is_named() {
    let mut run = storm();
    let desk = Desk::with(&run);
    let whole = desk.lines("a.jsonl");
    let long = |bytes| {
        with(process(1, "long", (1, "sh"), 1), json!({"type": "exit", "x": "x".repeat(bytes)}))
    };
    for (line, flaw) in [
        (r#"{"type":"exit","comm":"to"#.to_owned(), "it ends in the middle of a record"),
        (long(1 << 20).to_string(), "it is longer than 1 MiB"),
        (long(5 << 20).to_string(), "it is longer than 1 MiB"),
        (
            r#"{"type":"exit","cpu_delta_ns":"much"}"#.into(),
            "its `cpu_delta_ns` is not a whole number",
        ),
    ] {
        run.lines.insert(5000, line);
        desk.write("b.jsonl", run.text() + r#"{"type":"exit","cpu_delta_ns":12"#);
        let note = format!("skipped: 2 bad lines, first b.jsonl:5001: {flaw}");
        assert_eq!(desk.lines("b.jsonl --threads 3"), [&whole[..], &[note]].concat());
        run.lines.remove(5000);
    }
    desk.write("b.jsonl", long(1_000_000).to_string());
    assert_eq!(desk.json("b.jsonl", &["comm"]), json!([["long"]]));
}

#[test]
fn another_format_is_refused_by_name() {
    let desk = Desk::with(&build());
    let records: Vec<Value> = build().lines.iter().map(|line| line.parse().unwrap()).collect();
    for contents in [
        "pid,comm\n1,init\n".into(),
        serde_json::to_vec(&records).unwrap(),
        serde_json::to_vec_pretty(&records[1]).unwrap(),
        br#"{"@timestamp":"2027-01-01T00:00:00Z","process":{"pid":1}}"#.into(),
        br#"{"type":"request","time":"2027-01-01T00:00:00Z","path":"/"}"#.into(),
        b"\x7fELF\x02\x01\x01\0\xff\xfe\n".into(),
    ] {
        desk.write("other", &contents);
        let error = desk.error("a.jsonl other", 1);
        assert!(error.starts_with("tally: other: not a tally recording"), "{error}");
    }
    assert!(desk.error("/dev/zero", 1).contains("not a tally recording"));
    assert!(desk.error("absent", 1).contains("absent: No such file"));
    desk.write("empty", "");
    assert_eq!(desk.json("empty", &[]), json!([]));
    assert_eq!(desk.lines("empty").last().unwrap(), "empty: empty has no records");
}

#[test]
fn memory_does_not_follow_the_number_of_records() {
    let (desk, exit) = (Desk::with(&build()), &build().lines[1]);
    let (head, tail) = exit.split_once(r#""seq":1"#).unwrap();
    let mut report = Guard::piped(desk.command("--json --threads 2").stderr(Stdio::null()));
    let mut peak_after = |seqs: std::ops::Range<u64>| {
        // Every other line is missing, which is the worst case for remembering them.
        report.write_line(
            &seqs.map(|seq| format!("{head}\"seq\":{}{tail}\n", 2 * seq)).collect::<String>(),
        );
        report.status_bytes("VmHWM")
    };
    let (early, late) = (peak_after(0..20_000), peak_after(20_000..300_000));
    assert!(late < early + 2 * MIB, "from {early} to {late} bytes");
    assert!(report.wait().status.success());
    assert_eq!(report.read_json()["count"], 300_000);
}

#[test]
fn a_page_neither_overwrites_a_recording_nor_is_more_readable() {
    let desk = Desk::with(&build());
    desk.write("b.jsonl", build().text());
    assert!(desk.error("--html a.jsonl b.jsonl", 1).contains("would be overwritten"));
    assert_eq!(std::fs::read_to_string(desk.path("a.jsonl")).unwrap(), build().text());
    std::fs::set_permissions(desk.path("b.jsonl"), PermissionsExt::from_mode(0o600)).unwrap();
    desk.report("a.jsonl b.jsonl --html page.html");
    assert_eq!(desk.path("page.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
