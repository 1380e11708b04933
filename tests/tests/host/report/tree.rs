//! The tree, and the timeline as Perfetto gets it.

use serde_json::{Value, json};
use tally_tests::{MILLISECOND, Record, assert_close};

use super::{Desk, Run, build, process, with};

#[test]
fn cpu_is_summed_up_the_tree_and_siblings_fold_in_any_order() {
    let mut run = build();
    let expected = [
        "CPU SHARE OWN FAILED TREE",
        "10.0s 100.0% 0 0 sh",
        "10.0s 100.0% 500ms 0 └─ make (make 'job 10')",
        "6.00s 60.0% 6.00s 1 ├─ cc ×3",
        "3.50s 35.0% 3.50s 0 └─ ld",
    ];
    assert_eq!(Desk::with(&run).lines("a.jsonl --tree")[..5], expected);
    let fields = ["path", "count", "total_cpu_ns"];
    let forward = Desk::with(&run).json("a.jsonl --tree", &fields);
    run.lines.reverse();
    assert_eq!(Desk::with(&run).json("a.jsonl --tree", &fields), forward);
}

#[test]
fn a_filter_keeps_ancestors_but_not_their_cpu() {
    let rows = Desk::with(&build()).json("a.jsonl --tree --failed", &["path", "count", "cpu_ns"]);
    let cc = json!([["sh", "make", "cc"], 1, 3000 * MILLISECOND]);
    assert_eq!(rows, json!([[["sh"], 1, 0], [["sh", "make"], 1, 0], cc]));
}

#[test]
fn chains_loops_and_rollups_keep_all_their_cpu() {
    let mut run = Run::new("a", "alpha", 0);
    for pid in (2..20_002).rev() {
        run.add("exit", 1, process(pid, "fork", (pid - 1, "fork"), 1));
    }
    run.add("exit", 1, process(30_000, "a", (30_001, "b"), 1))
        .add("exit", 1, process(30_001, "b", (30_000, "a"), 1))
        .add("rollup", 1, json!({"comm": "c", "count": 5, "cpu_delta_ns": MILLISECOND}));
    let rows = Desk::with(&run).json("a.jsonl --tree", &["path", "total_cpu_ns"]);
    let roots = rows.as_array().unwrap().iter().filter(|row| row[0].as_array().unwrap().len() == 1);
    assert_eq!(roots.map(|row| row[1].as_u64().unwrap()).sum::<u64>(), 20_003 * MILLISECOND);
}

fn trace_events(run: &Run, phase: &str) -> Vec<Value> {
    let desk = Desk::with(run);
    desk.report("a.jsonl --trace trace.json");
    let trace: Value =
        serde_json::from_slice(&std::fs::read(desk.path("trace.json")).unwrap()).unwrap();
    trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == phase)
        .cloned()
        .collect()
}

fn micros(event: &Value, field: &str) -> f64 {
    event[field].as_f64().unwrap()
}

#[test]
fn the_trace_has_each_life_and_no_overlap_on_a_track() {
    let spans = trace_events(&build(), "X");
    let lives: Vec<_> = spans
        .iter()
        .map(|span| (span.text("name"), micros(span, "ts"), micros(span, "dur")))
        .collect();
    let expected = [
        ("make", 0.0, 10e6),
        ("cc", 0.0, 1e6),
        ("cc", 1e6, 2e6),
        ("cc", 3e6, 3e6),
        ("ld", 6e6, 3.5e6),
    ];
    assert_eq!(lives, expected);
    assert_eq!(spans[3]["args"]["command"], "cc 'job 13'");
    for (index, a) in spans.iter().enumerate() {
        let mut later = spans[index + 1..].iter().filter(|b| a["tid"] == b["tid"]);
        assert!(later.all(|b| micros(a, "ts") + micros(a, "dur") <= micros(b, "ts")));
    }
}

#[test]
fn a_burst_after_a_long_rest_is_drawn_where_it_happened() {
    let daemon = |cpu_ms| {
        let old = json!({"preexisting": true, "wall_ns": 1u64 << 50, "exit_code": null});
        with(process(2, "daemon", (1, "init"), cpu_ms), old)
    };
    let mut run = Run::sampled_each_second();
    run.add("sample", 0, daemon(0)).add("sample", 50_000, daemon(2000)).add(
        "sample",
        51_000,
        daemon(500),
    );
    let steps = trace_events(&run, "C");
    let cpus_at = |second: f64| {
        micros(
            &steps.iter().rfind(|step| micros(step, "ts") <= second * 1e6).unwrap()["args"],
            "value",
        )
    };
    assert_eq!([25.0, 49.5, 50.5].map(cpus_at), [0.0, 2.0, 0.5]);
    let area = steps.windows(2).map(|pair| {
        micros(&pair[0]["args"], "value") * (micros(&pair[1], "ts") - micros(&pair[0], "ts"))
    });
    assert_close("CPU time under the graph", area.sum::<f64>() as u64, 2_500_000, 0.1);
}

#[test]
fn a_file_that_begins_within_a_sample_interval_has_no_spike() {
    let mut run = Run::sampled_each_second();
    let old = json!({"wall_ns": 1u64 << 50, "exit_code": null});
    run.add("sample", 100, with(process(2, "hog", (1, "init"), 1000), old));
    let levels: Vec<_> =
        trace_events(&run, "C").iter().map(|step| micros(&step["args"], "value")).collect();
    assert_eq!(levels, [1.0, 0.0]);
}
