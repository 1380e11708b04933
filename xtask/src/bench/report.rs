//! `tally report` against DuckDB, on a real recording repeated to the wanted size.

use super::{Comparison, seconds};
use crate::shell::Run;
use crate::tools::{debian, duckdb};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// Compiles, and the small tools of a configure script: some 3,000 processes.
const WORK: &str = r#"
    echo 'int main(void) { return 0; }' > main.c
    for n in $(seq 200); do
        gcc -O2 -Wall -DROUND=$n -c main.c -o "part$n.o"
        ls -l "part$n.o" | sed 's/  */ /g' | cut -d' ' -f5 | sort -n >> sizes
        grep -q "^$n\$" sizes; date +%s.%N; expr $n % 7; uname -m; wc -l sizes; rm "part$n.o"
    done >/dev/null"#;

/// The same answer as tally's table. Naming the columns spares DuckDB its detection and the rest.
const QUERY: &str = "
    SELECT comm, count(*) FILTER (type = 'exit') AS count,
        count(*) FILTER (exit_code <> 0 OR signal <> 13) AS failed,
        sum(cpu_delta_ns)::BIGINT AS cpu_ns, max(peak_rss_bytes),
        sum(minor_faults + major_faults), sum(read_bytes), sum(write_bytes) PERCENTILES
    FROM read_ndjson('FILE', columns = {type: 'VARCHAR', comm: 'VARCHAR', exit_code: 'INT',
        signal: 'INT', cpu_delta_ns: 'BIGINT', cpu_ns: 'BIGINT', wall_ns: 'BIGINT',
        peak_rss_bytes: 'BIGINT', minor_faults: 'BIGINT', major_faults: 'BIGINT',
        read_bytes: 'BIGINT', write_bytes: 'BIGINT'})
    GROUP BY comm ORDER BY cpu_ns DESC";
const PERCENTILES: &str =
    ", approx_quantile(cpu_ns, [0.5, 0.99]), approx_quantile(wall_ns, [0.5, 0.99])";

pub fn plain(tally: &Path) -> Result<()> {
    compare(tally, &[(10_000, None), (5_000_000, None)])
}

pub fn compressed(tally: &Path) -> Result<()> {
    compare(tally, &[(1_000_000, Some("gzip")), (1_000_000, Some("zstd"))])
}

/// Each input is a number of records and the program that compresses them.
fn compare(tally: &Path, inputs: &[(usize, Option<&str>)]) -> Result<()> {
    debian::install(&["time", "zstd"])?;
    let (duckdb, scratch) = (duckdb::shell()?, tempfile::tempdir()?);
    let recording = scratch.path().join("real.jsonl");
    let mut record = Command::new(tally);
    record.args(["run", "-o"]).arg(&recording).args(["--", "sh", "-c", WORK]);
    ensure!(
        record.current_dir(&scratch).output()?.status.success(),
        "cannot record; root is needed"
    );

    let threads = std::thread::available_parallelism()?.get().min(8);
    for &(records, compressor) in inputs {
        let mut file = scratch.path().join("long.jsonl");
        repeat(&recording, records, &file)?;
        let megabytes = file.metadata()?.len() / 1_000_000;
        if let Some(compressor) = compressor {
            Command::new(compressor).args(["-q", "-k"]).arg(&file).run()?;
            file.add_extension(if compressor == "gzip" { "gz" } else { "zst" });
        }
        let query = |percentiles| {
            let query =
                QUERY.replace("FILE", &file.to_string_lossy()).replace("PERCENTILES", percentiles);
            let mut command = Command::new(&duckdb);
            command.args(["-json", "-c", &format!("SET threads = {threads}; {query}")]);
            command
        };
        let mut report = Command::new(tally);
        report.args(["report", "--json", &format!("--threads={threads}")]).arg(&file);
        let (ours, theirs) = (totals(&mut report)?, totals(&mut query(""))?);
        ensure!(!ours.is_empty() && ours == theirs, "tally says {ours:?}, and DuckDB {theirs:?}");

        let format = compressor.unwrap_or("plain");
        let title =
            format!("{records} records by comm, {megabytes} MB, {format}, {threads} threads");
        Comparison::new(title, ["s", "peak MiB"])
            .contender("tally report", || cost(&report))
            .contender("DuckDB", || cost(&query(PERCENTILES)))
            .contender("DuckDB, no percentiles", || cost(&query("")))
            .run(3)?;
    }
    Ok(())
}

/// Writes one run of `count` exits, each with its own `seq`.
fn repeat(recording: &Path, count: usize, to: &Path) -> Result<()> {
    let text = fs::read_to_string(recording)?;
    let exits = text.lines().filter(|line| line.contains(r#""type":"exit""#));
    let halves: Option<Vec<_>> = exits.map(|line| line.split_once(r#""seq":"#)).collect();
    let halves = halves.context("a record has no seq")?.into_iter();
    let halves: Vec<_> =
        halves.map(|(head, tail)| (head, tail.trim_start_matches(char::is_numeric))).collect();
    let mut out = BufWriter::with_capacity(1 << 20, File::create(to)?);
    for (seq, (head, tail)) in halves.iter().cycle().take(count).enumerate() {
        writeln!(out, r#"{head}"seq":{seq}{tail}"#)?;
    }
    // Otherwise the kernel would write it out during the measurement.
    Ok(out.into_inner()?.sync_all()?)
}

/// Each group's name and sums, from JSON lines or a JSON array.
fn totals(command: &mut Command) -> Result<BTreeSet<[String; 4]>> {
    let answer = command.output()?.stdout;
    let values: Vec<Value> =
        serde_json::Deserializer::from_slice(&answer).into_iter().collect::<Result<_, _>>()?;
    let groups = values.first().and_then(Value::as_array).unwrap_or(&values);
    let sums =
        |group: &Value| ["comm", "count", "failed", "cpu_ns"].map(|name| group[name].to_string());
    Ok(groups.iter().map(sums).collect())
}

fn cost(command: &Command) -> Result<[f64; 2]> {
    let peak = tempfile::NamedTempFile::new()?;
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%M", "-o"])
        .arg(peak.path())
        .arg(command.get_program())
        .args(command.get_args());
    let seconds = seconds(timed.stderr(Stdio::null()))?;
    Ok([seconds, fs::read_to_string(&peak)?.trim().parse::<f64>()? / 1024.0])
}
