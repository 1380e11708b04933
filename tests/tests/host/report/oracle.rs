//! A real build's recording, summed by tally and by DuckDB. Needs root, make and gcc.

use std::process::Command;

use serde_json::Value;
use tally_tests::{tally, turn};

use super::{Desk, build, tool};
use crate::parallel_build::project;

const SUMMED: &str = "wall_ns user_ns system_ns runqueue_wait_ns minor_faults major_faults \
    cow_faults voluntary_switches involuntary_switches read_bytes write_bytes read_chars \
    write_chars threads";

#[test]
fn totals_of_a_real_build_equal_duckdbs() {
    let Some(duckdb) = tool("TALLY_DUCKDB", "duckdb") else { return };
    let (_turn, project, desk) = (turn(), project(), Desk::with(&build()));
    let mut run = tally();
    run.args(["run", "--sample-interval", "100ms", "-o"]).arg(desk.path("real.jsonl"));
    run.args(["--", "sh", "-c", "make -s -j4 && ! gcc absent.c && sh -c 'kill -9 $$'; true"]);
    assert!(run.current_dir(&project).output().unwrap().status.success());

    let mut columns = vec![
        ("count", "count(*) FILTER (type = 'exit')".to_owned()),
        ("failed", "count(*) FILTER (exit_code <> 0 OR signal <> 13)".into()),
        ("cpu_ns", "sum(cpu_delta_ns)".into()),
        ("peak_rss_bytes", "max(peak_rss_bytes)".into()),
        ("cpu_p50_ns", "quantile_disc(cpu_ns, 0.5) FILTER (type = 'exit')".into()),
        ("wall_p99_ns", "quantile_disc(wall_ns, 0.99) FILTER (type = 'exit')".into()),
    ];
    columns.extend(
        SUMMED.split(' ').map(|name| (name, format!("sum({name}) FILTER (type = 'exit')"))),
    );
    let sums: String = columns.iter().map(|(_, sum)| format!(", ({sum})::BIGINT")).collect();
    for (key, field) in [("comm", "comm"), ("exe", "exe"), ("parent", "parent_comm")] {
        let query = format!(
            "SELECT json_array({field}{sums}) FROM 'real.jsonl' WHERE type IN ('exit', 'sample') \
             GROUP BY {field} ORDER BY {field} NULLS FIRST"
        );
        let mut command = Command::new(&duckdb);
        let answer = command
            .args(["-noheader", "-list", "-c", &query])
            .current_dir(&desk.0)
            .output()
            .unwrap();
        assert!(answer.status.success(), "{}", String::from_utf8_lossy(&answer.stderr));
        let rows = String::from_utf8(answer.stdout).unwrap();
        let expected: Vec<Value> = rows.lines().map(|row| row.parse().unwrap()).collect();
        assert!(expected.len() >= 4, "{rows}");

        let fields: Vec<_> =
            [key].into_iter().chain(columns.iter().map(|(name, _)| *name)).collect();
        assert_eq!(
            desk.json(&format!("real.jsonl --by {key} --sort name"), &fields),
            Value::from(expected)
        );
    }
    let tree = desk.lines("real.jsonl --tree");
    assert!(tree.iter().any(|line| line.ends_with("─ cc1 ×25")), "{tree:#?}");
}
