//! Tables, lists and comparisons.

use serde_json::json;
use tally_tests::MILLISECOND;

use super::{Desk, Run, build, process, with};

const SECOND: u64 = 1000 * MILLISECOND;
const SUMS: &[&str] = &["comm", "count", "failed", "cpu_ns"];

#[test]
fn the_table_has_sums_shares_and_percentiles() {
    let expected = [
        "COMM COUNT FAILED CPU SHARE CPU P50 P99 WALL P50 P99 PEAK FAULTS READ WRITE",
        "cc 3 1 6.00s 60.0% 2.00s 3.00s 2.00s 3.00s 13.0M 30 - -",
        "(2 more) 2 0 4.00s 40.0% - - - - 14.0M 20 - -",
        "(total) 5 1 10.0s 100.0% - - - - 14.0M 50 - -",
        "period: 10.0s from 2027-01-01 00:00:00",
    ];
    assert_eq!(Desk::with(&build()).lines("a.jsonl --top 1"), expected);
}

#[test]
fn json_leaves_out_what_was_not_measured() {
    let mut run = Run::new("a", "alpha", 0);
    let delayed = with(process(2, "dd", (1, "sh"), 1), json!({"delays": {"blkio_ns": 4}}));
    run.add("exit", 1, delayed.clone()).add("exit", 2, delayed).stop(2);
    let line = Desk::with(&run).report("a.jsonl --json").stdout;
    let expected = json!({
        "comm": "dd", "count": 2, "failed": 0, "oom_kills": 0, "cpu_ns": 2_000_000,
        "cpu_p50_ns": 1_000_000, "cpu_p99_ns": 1_000_000, "wall_p50_ns": 1_000_000,
        "wall_p99_ns": 1_000_000, "peak_rss_bytes": 2 << 20, "wall_ns": 2_000_000,
        "minor_faults": 20, "delays": {"blkio_ns": 8},
    });
    assert_eq!(tally_tests::json_lines(&line), [expected]);
}

#[test]
fn every_key_groups() {
    let mut run = build();
    let placed =
        json!({"unit": "u.service", "cgroup": "/u", "container_id": "c1", "pod_uid": "p1"});
    run.add("exit", 10_000, with(process(20, "x", (1, "sh"), 20_000), placed));
    let desk = Desk::with(&run);
    for (key, expected) in [
        ("exe", json!([["/bin/x", 1], ["/bin/cc", 3], ["/bin/ld", 1], ["/bin/make", 1]])),
        ("user", json!([["root", 5], ["7", 1]])),
        ("unit", json!([["u.service", 1], [null, 5]])),
        ("cgroup", json!([["/u", 1], [null, 5]])),
        ("container", json!([["c1", 1], [null, 5]])),
        ("pod", json!([["p1", 1], [null, 5]])),
        ("parent", json!([["sh", 2], ["make", 4]])),
        ("host", json!([["alpha", 6]])),
    ] {
        assert_eq!(desk.json(&format!("a.jsonl --by {key}"), &[key, "count"]), expected);
    }
}

#[test]
fn a_live_hog_shows_and_an_old_daemon_leaves_its_month_behind() {
    let mut run = Run::new("a", "alpha", 0);
    let month = json!({"cpu_ns": 30 * 86_400 * SECOND, "preexisting": true});
    let hog = with(process(3, "hog", (1, "init"), 1000), json!({"exit_code": null}));
    run.add("sample", 1000, hog.clone()).add("sample", 2000, hog);
    run.add("exit", 2000, with(process(2, "daemon", (1, "init"), 5), month));
    let rows = Desk::with(&run).json("a.jsonl", &["comm", "count", "cpu_ns", "minor_faults"]);
    assert_eq!(rows, json!([["hog", 0, 2 * SECOND, null], ["daemon", 1, 5 * MILLISECOND, 10]]));
}

#[test]
fn rollups_count_and_loss_and_gaps_are_stated() {
    let mut later = Run::new("later", "alpha", 70_000);
    let rollup = json!({"comm": "cc", "count": 100, "failed": 4, "oom_kills": 1,
        "cpu_delta_ns": SECOND, "reason": "filter"});
    let loss = json!({"stage": "ring", "what": "exit", "count": 9, "cpu_delta_ns": 2 * SECOND});
    later.add("rollup", 71_000, rollup).add("loss", 72_000, loss);
    let desk = Desk::with(&build());
    desk.write("b.jsonl", later.text());
    desk.write("c.jsonl", Run::new("elsewhere", "beta", 30_000).stop(40_000).text());

    let rows = desk.json("b.jsonl a.jsonl", SUMS);
    assert_eq!(
        (&rows[0], &rows[2]),
        (&json!(["cc", 103, 5, 7 * SECOND]), &json!([null, 0, 0, 2 * SECOND]))
    );
    let notes = [
        "lost: 9 exits (ring), with 2.00s of CPU that belongs to no name",
        "rolled up: 100 exits and 1.00s of CPU (filter), known only as sums",
        "gap: no agent ran on alpha for 1m00s from 2027-01-01 00:00:10",
        "unfinished: the run on alpha has no stop record after 2027-01-01 00:01:12",
    ];
    assert_eq!(desk.lines("b.jsonl c.jsonl a.jsonl")[7..], notes);
    let stderr = String::from_utf8(desk.report("a.jsonl b.jsonl --csv").stderr).unwrap();
    assert!(notes.iter().all(|note| stderr.contains(note)), "{stderr}");
    assert_eq!(desk.lines("a.jsonl b.jsonl --until 2027-01-01T00:00:05Z").len(), 4);

    assert_eq!(desk.json("a.jsonl b.jsonl --failed", SUMS), json!([["cc", 5, 5, 3 * SECOND]]));
    assert_eq!(desk.json("a.jsonl b.jsonl --oom", SUMS), json!([["cc", 1, 1, null]]));
}

#[test]
fn filters_choose_and_sorts_order() {
    let mut run = build();
    let killed = json!({"exit_code": null, "signal": 9, "oom_killed": true});
    run.add("exit", 10_000, with(process(2, "big", (1, "sh"), 1), killed));
    run.add(
        "exit",
        10_000,
        with(process(3, "yes", (1, "sh"), 2), json!({"exit_code": null, "signal": 13})),
    );
    let desk = Desk::with(&run);
    for (arguments, expected) in [
        ("--failed", json!([["cc", 1], ["big", 1]])),
        ("--oom", json!([["big", 1]])),
        ("--uid 7", json!([["ld", 1]])),
        ("--match job.1[12]", json!([["cc", 2]])),
        ("--min-wall 3s --ignore ^ld$ --ignore big", json!([["cc", 1], ["make", 1]])),
        ("--since 2027-01-01T00:00:03 --until 2027-01-01T01:00:06+01:00", json!([["cc", 2]])),
        ("--sort memory --top 2", json!([["ld", 1], ["cc", 3]])),
        ("--sort name --top 2", json!([["big", 1], ["cc", 3]])),
        ("--sort wall --top 1", json!([["make", 1]])),
    ] {
        assert_eq!(desk.json(&format!("a.jsonl {arguments}"), &SUMS[..2]), expected, "{arguments}");
    }
    assert!(desk.error("a.jsonl --since soon", 2).contains("such as 2h"));
    assert!(desk.error("a.jsonl --since 1h --until 2h", 2).contains("later than"));
}

#[test]
fn the_list_is_newest_first() {
    let desk = Desk::with(&build());
    assert_eq!(desk.json("a.jsonl --list", &["pid"]), json!([[10], [14], [13], [12], [11]]));
    assert_eq!(desk.json("a.jsonl --list --sort cpu --top 2", &["pid"]), json!([[14], [13]]));
    let failed = "2027-01-01 00:00:06 13 root 1 3.00s 3.00s 13.0M make cc 'job 13'";
    assert_eq!(desk.lines("a.jsonl --list --failed")[1..], [failed]);
}

#[test]
fn a_baseline_shows_the_greatest_change_first() {
    let mut new = Run::new("new", "alpha", 0);
    new.add("exit", 6100, process(11, "cc", (10, "make"), 6100))
        .add("exit", 14_000, process(12, "lto", (10, "make"), 7000))
        .add("exit", 15_000, process(10, "make", (1, "sh"), 500))
        .stop(15_000);
    let desk = Desk::with(&new);
    desk.write("old.jsonl", build().text());
    let changes = desk.json("a.jsonl --baseline old.jsonl", &["comm", "cpu_change_ns"]);
    let expected =
        json!([["lto", 7 * SECOND], ["ld", -3_500_000_000i64], ["cc", SECOND / 10], ["make", 0]]);
    assert_eq!(changes, expected);
    assert_eq!(desk.json("a.jsonl --baseline old.jsonl", &["baseline"])[2][0]["count"], 3);
    let lines = desk.lines("a.jsonl --baseline old.jsonl");
    assert!(lines[1].starts_with("lto +7.00s new 0 → 7.00s 0 → 1 "), "{lines:#?}");
    assert!(lines[5].starts_with("(total) +3.60s +36% 10.0s → 13.6s 5 → 3 1 → 0 "), "{lines:#?}");
    assert_eq!(lines[6], "elapsed: 10.0s → 15.0s (+5.00s, +50%)");
}

#[test]
fn names_stay_text_in_every_format() {
    let evil = "\x1b]0;x\x07\u{9b}2J\r\n\u{202e}\x7f";
    let mut run = Run::new("a", evil, 0);
    run.add("exit", 1, process(2, evil, (3, evil), 2)).add(
        "exit",
        2,
        process(3, evil, (1, evil), 1),
    );
    run.add("loss", 2, json!({"what": evil, "stage": evil, "count": 1}));
    let desk = Desk::with(&run);
    for view in ["--by exe", "--list", "--tree", "--baseline a.jsonl"] {
        for format in ["", " --json", " --csv"] {
            let output = desk.report(&format!("a.jsonl {view}{format}"));
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(text.contains("2J"), "{text}");
            assert!(
                !text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'),
                "{text:?}"
            );
        }
    }
    assert_eq!(desk.json("a.jsonl", &["comm"]), json!([[evil]]));
}

#[test]
fn no_formula_lands_in_csv() {
    let mut run = Run::new("a", "alpha", 0);
    for (index, name) in ["=1+1", " @SUM(A1)", "-2", "a;+b", "x,\"y"].into_iter().enumerate() {
        run.add("exit", 9, process(2, name, (1, "sh"), 9 - index as u64));
    }
    let csv = String::from_utf8(Desk::with(&run).report("a.jsonl --csv").stdout).unwrap();
    let names: Vec<_> = csv.lines().map(|line| line.split(",1,0,0,").next().unwrap()).collect();
    assert!(names[0].starts_with("comm,count,failed,oom_kills,cpu_ns,"));
    assert_eq!(names[1..], ["'=1+1", "' @SUM(A1)", "'-2", "a;'+b", r#""x,""y""#]);
}
