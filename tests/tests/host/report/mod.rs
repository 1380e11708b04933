//! `tally report` and `tally top`.

mod answers;
mod browser;
mod input;
mod oracle;
mod page;
mod top;
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tally_tests::{MILLISECOND, json_lines, skip, tally};
use tempfile::TempDir;

/// 2027-01-01T00:00:00Z, from which a [`Run`] counts its milliseconds.
const EPOCH: Duration = Duration::from_secs(1_798_761_600);

/// A made-up agent run, whose right answers are known.
#[derive(Clone)]
struct Run {
    id: &'static str,
    host: &'static str,
    lines: Vec<String>,
}

impl Run {
    fn new(id: &'static str, host: &'static str, start_ms: u64) -> Self {
        let mut run = Self { id, host, lines: Vec::new() };
        run.add("start", start_ms, json!({"schema": 1}));
        run
    }

    fn sampled_each_second() -> Self {
        let mut run = Self { id: "a", host: "alpha", lines: Vec::new() };
        run.add("start", 0, json!({"schema": 1, "sample_interval_ns": 1000 * MILLISECOND}));
        run
    }

    fn add(&mut self, kind: &str, at_ms: u64, fields: Value) -> &mut Self {
        let time =
            humantime::format_rfc3339_nanos(UNIX_EPOCH + EPOCH + Duration::from_millis(at_ms));
        let envelope = json!({
            "type": kind, "time": time.to_string(), "host": self.host, "run_id": self.id,
            "seq": self.lines.len(),
        });
        self.lines.push(with(envelope, fields).to_string());
        self
    }

    fn stop(&mut self, at_ms: u64) -> &mut Self {
        self.add("stop", at_ms, json!({}))
    }

    fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }
}

/// The fields of a process that succeeded, was busy all its life, and has no other record.
fn process(pid: u32, comm: &str, parent: (u32, &str), cpu_ms: u64) -> Value {
    let cpu_ns = cpu_ms * MILLISECOND;
    json!({
        "id": format!("p{pid}"), "pid": pid, "comm": comm, "argv": [comm, format!("job {pid}")],
        "exe": format!("/bin/{comm}"), "uid": 0, "user": "root",
        "parent_id": format!("p{}", parent.0), "parent_comm": parent.1, "exit_code": 0,
        "wall_ns": cpu_ns, "cpu_ns": cpu_ns, "cpu_delta_ns": cpu_ns, "minor_faults": 10,
        "peak_rss_bytes": u64::from(pid) << 20,
    })
}

/// `base` with these fields set, or removed if they are null.
fn with(mut base: Value, fields: Value) -> Value {
    let object = base.as_object_mut().unwrap();
    object.extend(fields.as_object().unwrap().clone());
    object.retain(|_, value| !value.is_null());
    base
}

/// Ten seconds in which `make` runs three compilers, the last of which fails, and a linker.
fn build() -> Run {
    let mut run = Run::new("build", "alpha", 0);
    run.add("exit", 1000, process(11, "cc", (10, "make"), 1000))
        .add("exit", 3000, process(12, "cc", (10, "make"), 2000))
        .add("exit", 6000, with(process(13, "cc", (10, "make"), 3000), json!({"exit_code": 1})))
        .add(
            "exit",
            9500,
            with(process(14, "ld", (10, "make"), 3500), json!({"uid": 7, "user": null})),
        )
        .add(
            "exit",
            10_000,
            with(process(10, "make", (1, "sh"), 500), json!({"wall_ns": 10_000 * MILLISECOND})),
        )
        .stop(10_000);
    run
}

/// A scratch directory in which `tally report` runs.
struct Desk(TempDir);

impl Desk {
    /// With the run in `a.jsonl`.
    fn with(run: &Run) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("a.jsonl", run.text());
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = tally();
        command.arg("report").args(arguments.split(' ')).current_dir(&self.0).env("TZ", "UTC");
        command
    }

    #[track_caller]
    fn report(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    /// The lines of its output, with single spaces between columns.
    #[track_caller]
    fn lines(&self, arguments: &str) -> Vec<String> {
        squeezed(&String::from_utf8(self.report(arguments).stdout).unwrap())
    }

    /// These fields of each line of `--json`.
    #[track_caller]
    fn json(&self, arguments: &str, fields: &[&str]) -> Value {
        let rows = json_lines(&self.report(&format!("--json {arguments}")).stdout);
        rows.iter()
            .map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>())
            .collect()
    }

    #[track_caller]
    fn error(&self, arguments: &str, code: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(code), &b""[..]));
        String::from_utf8(output.stderr).unwrap()
    }
}

fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A program that `cargo xtask test` provides: the one that `variable` names, or else one on PATH.
fn tool(variable: &str, name: &str) -> Option<PathBuf> {
    let on_path = || {
        let directories = std::env::var("PATH").unwrap_or_default();
        directories
            .split(':')
            .map(|directory| Path::new(directory).join(name))
            .find(|path| path.exists())
    };
    let found = std::env::var_os(variable).map(PathBuf::from).or_else(on_path);
    if found.is_none() {
        skip(&format!("{name} is not on PATH, and {variable} is not set"));
    }
    found
}
