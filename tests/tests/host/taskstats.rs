//! `tally taskstats read`, on structs laid out by hand and on real dumps.

use std::path::Path;
use std::process::Output;

use serde_json::{Value, json};
use tally_tests::{Record, json_lines, tally};
use tempfile::NamedTempFile;

/// Offsets from the kernel's headers: in every version but 15, and in 15.
const OFFSETS: [(&str, usize, usize); 14] = [
    ("cpu_delay_total", 24, 24),
    ("blkio_delay_total", 40, 56),
    ("cpu_run_virtual_total", 72, 120),
    ("ac_pid", 128, 176),
    ("ac_utime", 152, 200),
    ("write_bytes", 256, 304),
    ("freepages_count", 312, 360),
    ("ac_btime64", 344, 424),
    ("ac_tgid", 368, 464),
    ("wpcopy_count", 400, 496),
    ("irq_delay_total", 424, 536),
    ("cpu_delay_max", 432, 32),
    ("thrashing_delay_min", 504, 416),
    ("irq_delay_min", 552, 552),
];

/// A struct in which each of those fields holds its usual offset.
fn fixture(version: u16, bytes: usize) -> Vec<u8> {
    let mut raw = vec![0; bytes];
    let mut put = |at: usize, value: &[u8]| {
        if let Some(field) = raw.get_mut(at..at + value.len()) {
            field.copy_from_slice(value);
        }
    };
    put(0, &version.to_ne_bytes());
    put(9, &(-5i8).to_ne_bytes());
    put(if version == 15 { 128 } else { 80 }, b"a\"\n\x80b");
    put(672, &[7i64.to_ne_bytes(), 8i64.to_ne_bytes()].concat());
    for (_, usual, moved) in OFFSETS {
        put(if version == 15 { moved } else { usual }, &(usual as u64).to_ne_bytes());
    }
    raw
}

fn read(dump: &[u8], options: &str) -> (Output, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, dump).unwrap();
    let mut command = tally();
    command.args(["taskstats", "read", "-"]).args(options.split_whitespace());
    let output = command.stdin(file.reopen().unwrap()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, stderr)
}

fn records(dump: &[u8], options: &str) -> Vec<Value> {
    let (output, stderr) = read(dump, options);
    assert!(output.status.success(), "{stderr}");
    json_lines(&output.stdout)
}

#[test]
fn versions_14_to_17_read_packed_or_with_stray_bytes() {
    for (version, bytes) in [(14, 432), (15, 560), (16, 560), (17, 688)] {
        let one = fixture(version, bytes);
        let packed = records(&one.repeat(3), "");
        assert_eq!(packed, records(&[&one[..], b"\x04\0\x06\0"].concat().repeat(3), ""));
        let [_, _, record] = &packed[..] else { panic!("{packed:?}") };
        for (name, usual, _) in OFFSETS {
            assert_eq!(record[name], json!((usual < bytes).then_some(usual)), "{version} {name}");
        }
        assert_eq!((record.text("ac_comm"), &record["ac_nice"]), ("a\"\n\u{fffd}b", &json!(-5)));
        let time = (version == 17).then(|| json!({ "tv_sec": 7, "tv_nsec": 8 }));
        assert_eq!(record.get("irq_delay_max_ts"), time.as_ref());
    }
}

#[test]
fn fields_come_in_the_structs_order() {
    let line = String::from_utf8(read(&fixture(15, 560), "").0.stdout).unwrap();
    assert!(line.starts_with(r#"{"version":15,"ac_exitcode":0,"ac_flag":0,"ac_nice":-5,"#));
    assert!(line.contains(r#""cpu_delay_max":432,"cpu_delay_min":0,"blkio_count":0"#), "{line}");
    let listing = String::from_utf8(read(&fixture(15, 560), "--fields").0.stdout).unwrap();
    assert!(listing.lines().any(|row| row.split_whitespace().eq(["ac_comm", "128", "32"])));
    assert!(listing.ends_with("version 15: 560 bytes\n"), "{listing}");
}

#[test]
fn a_version_can_be_forced_and_a_newer_one_is_announced() {
    assert_eq!(records(&fixture(999, 432).repeat(2), "--struct-version 14")[1]["ac_pid"], 128);
    let (output, stderr) = read(&fixture(18, 720).repeat(3), "");
    assert_eq!(json_lines(&output.stdout)[2]["irq_delay_min"], 552);
    assert_eq!(stderr.matches("version 18 is newer").count(), 1, "{stderr}");
}

#[test]
fn a_fault_comes_after_the_records_before_it_and_names_its_offset() {
    let two = fixture(14, 432).repeat(2);
    for (dump, whole, message) in [
        (two[..500].to_vec(), 1, "at byte 432: cut off"),
        ([&two[..], b"some text"].concat(), 2, "at byte 864: not a taskstats struct"),
        (b"\x1f\x8b\x08\0".to_vec(), 0, "at byte 0: compressed"),
    ] {
        let (output, stderr) = read(&dump, "");
        assert_eq!((json_lines(&output.stdout).len(), output.status.code()), (whole, Some(1)));
        assert!(stderr.contains(message), "{stderr}");
    }
    assert!(records(b"", "").is_empty() && records(b"", "--as-exits").is_empty());
}

#[test]
fn report_reads_a_dump_as_exits() {
    let exits = NamedTempFile::new().unwrap();
    let mut last_thread = fixture(14, 432);
    last_thread[8] = 0x20;
    std::fs::write(&exits, read(&last_thread.repeat(3), "--as-exits").0.stdout).unwrap();
    let output = tally().args(["report", "--json"]).arg(exits.path()).output().unwrap();
    let group = &json_lines(&output.stdout)[0];
    assert_eq!((group.number("count"), group.number("cpu_ns")), (3, 3 * 152_000));
}

/// The dumps are other people's and not part of the project, so they may be missing.
#[test]
fn real_dumps_beside_the_checkout_give_their_known_values() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/taskstats");
    if !folder.exists() {
        return eprintln!("no dumps in {}", folder.display());
    }
    let dump = |name, options| records(&std::fs::read(folder.join(name)).unwrap(), options);
    let check = |record: &Value, known: Value| {
        known
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&record[name], value));
    };
    let [v3, v6, v13] = ["ver3.dump", "ver6.dump", "getdelays-linux-6.1.bin"].map(|n| dump(n, ""));
    assert_eq!([v3.len(), v6.len(), v13.len()], [54, 12, 10]);
    check(&v3[1], json!({ "ac_comm": "grep", "ac_pid": 32202, "ac_ppid": 32200 }));
    check(&v3[1], json!({ "ac_btime": 1176328767, "ac_etime": 7311 }));
    check(&v3[1], json!({ "ac_minflt": 218, "hiwater_rss": 528 }));
    check(&v6[1], json!({ "ac_pid": 14182, "ac_gid": 460 }));
    check(&v6[11], json!({ "ac_comm": "perl" }));
    check(&v13[8], json!({ "ac_pid": 0, "nvcsw": 61 }));
    let thread = |pid| v13.iter().find(|record| record["ac_pid"] == pid).unwrap();
    check(thread(92), json!({ "ac_exitcode": 19712 }));
    check(thread(94), json!({ "ac_comm": "dd", "read_char": 16777216 }));

    let stream = dump("getdelays-linux-6.1.bin", "--as-exits");
    let exit = |pid| stream.iter().find(|record| record["pid"] == pid).unwrap();
    let switches: u64 = (95..=98).map(|tid| thread(tid).number("nvcsw")).sum();
    check(exit(92), json!({ "exit_code": 77 }));
    check(exit(93), json!({ "signal": 9 }));
    check(exit(95), json!({ "threads": 4, "voluntary_switches": switches }));
    check(stream.last().unwrap(), json!({ "type": "stop", "exits_written": 6 }));
    assert!(stream[0]["unavailable"].text("cpu_ns").contains("tick-based"));
    assert!(dump("ver6.dump", "--as-exits")[0]["unavailable"].has("threads"));
}
