use std::collections::BTreeMap;
use std::ffi::OsStr;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use tally_tests::{json_lines, tally, wait_until};

use super::*;

/// `churn 2 24 user` under `OCAMLRUNPARAM=d=2,e=11`, without the unused end of its table of names.
const RECORDED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ocaml/recorded.events");
/// What `consumer` made of it, and what `churn` printed.
const RECORDED_NAMES: &str = include_str!("../../../ocaml/recorded.names");
const RECORDED_STAT: &str = include_str!("../../../ocaml/recorded.json");

fn gc(ring: impl AsRef<OsStr>, options: &str) -> Command {
    let mut command = tally();
    command.arg("gc").arg(ring).args(options.split_whitespace());
    command
}

fn events(ring: impl AsRef<OsStr>) -> Vec<Value> {
    json_lines(stdout(&mut gc(ring, "--events")).as_bytes())
}

fn tally_of<T: Into<String>>(names: impl Iterator<Item = T>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name.into()).or_default() += 1);
    counts
}

/// Counts events as `consumer` spells them.
fn counts_by_name(events: &[Value]) -> BTreeMap<String, usize> {
    tally_of(events.iter().map(|event| match event.text("type") {
        "lost" => format!("lost {}", event["lost_words"]),
        kind => format!("{kind} {}", event.text("name")),
    }))
}

#[test]
fn events_and_collections_agree_with_ocaml() {
    let Some((churn, consumer)) = Program::build(&[CHURN]).zip(Program::build(&[CONSUMER])) else {
        return;
    };
    let runs = [("1 500", "", 1), ("4 200", "", 4), ("2 200 user", "", 2), ("1 500", "e=10", 1)];
    for (arguments, parameters, domains) in runs {
        let (stat, ring) = churn.record(arguments, parameters);
        let mut oracle = consumer.command("");
        let names = stdout(oracle.arg(churn.directory()).arg(stat["pid"].to_string()).arg("names"));
        assert_eq!(counts_by_name(&events(&ring)), tally_of(names.lines()), "{arguments}");

        let summary = json(&mut gc(&ring, "--json"));
        assert_eq!(summary["ocaml_version"], "5.3+");
        assert_eq!(summary["domains"], domains);
        assert!(summary.has("pause_max_time"), "{summary}");
        if parameters.is_empty() {
            assert!(stat.number("major_collections") > 2, "{stat}");
            assert_agrees(&summary, &stat);
        } else {
            assert!(summary.has("partial") && summary.number("lost_words") > 1024, "{summary}");
        }
    }
}

#[test]
fn a_recorded_ring_reads_as_ocaml_read_it() {
    let events = events(RECORDED);
    let counted = RECORDED_NAMES.lines().map(|line| line.trim().split_once(' ').unwrap());
    let expected = counted.map(|(count, name)| (name.to_owned(), count.parse().unwrap()));
    assert_eq!(counts_by_name(&events), expected.collect());
    let first = |name| events.iter().find(|event| event["name"] == name).unwrap();
    assert_eq!(first("churn.number")["value"], -1);
    assert_eq!(first("churn.greeting")["bytes"], serde_json::json!(b"hello"));

    let summary = json(&mut gc(RECORDED, "--json"));
    assert_agrees(&summary, &serde_json::from_str(RECORDED_STAT).unwrap());
    let table = stdout(&mut gc(RECORDED, ""));
    assert!(table.contains("OCaml 5.3 or later") && table.contains("(total)"), "{table}");
}

#[test]
fn the_trace_has_every_span_and_its_outermost_are_the_pauses() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let summary = json(gc(RECORDED, "--json --trace").arg(file.path()));
    let trace: Value = serde_json::from_reader(&file).unwrap();
    let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let counts = tally_of(spans.clone().map(|span| span.text("name")));
    let logged = counts_by_name(&events(RECORDED));
    assert_eq!((counts["minor"], counts["churn.round"]), (logged["end minor"], 2 * 24));

    let ns = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;
    let phases = spans.filter(|span| span["tid"] == 1 && span["name"] != "domain_condition_wait");
    let mut phases: Vec<_> = phases.map(|span| (ns(&span["ts"]), ns(&span["dur"]))).collect();
    phases.sort_unstable();
    let (mut gc_ns, mut busy_until) = (0, 0);
    for (start, duration) in phases {
        gc_ns += (start + duration).saturating_sub(start.max(busy_until));
        busy_until = busy_until.max(start + duration);
    }
    assert_eq!(summary["per_domain"][0]["gc_ns"], gc_ns);
}

#[test]
fn a_command_gets_a_summary_per_program_and_leaves_nothing() {
    let Some(churn) = Program::build(&[CHURN]) else { return };
    let (scratch, out) = (tempfile::tempdir().unwrap(), churn.directory().join("out"));
    let mut command = gc("--json", "-o");
    command.arg(&out).args(["--", "sh", "-c", "./program 1 300; ./program 2 5; exit 3"]);
    let output = command.current_dir(churn.directory()).env("TMPDIR", scratch.path()).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(3));
    let (stats, summaries) = (json_lines(&output.stdout), json_lines(&fs::read(out).unwrap()));
    assert_eq!((stats.len(), summaries.len()), (2, 2));
    for stat in stats {
        assert_agrees(summaries.iter().find(|it| it.pid() == stat.pid()).unwrap(), &stat);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    assert!(failure(&mut gc("--", "true")).contains("no OCaml 5 program"));
}

#[test]
fn a_process_is_followed_until_it_ends_or_tally_is_interrupted() {
    let Some(churn) = Program::build(&[CHURN]) else { return };
    let mut program = Guard::piped(&mut churn.logging("1 100 wait"));
    let first = program.read_json();
    let follow = |options| gc(format!("--pid={}", first.pid()), options);
    assert_agrees(&json(&mut follow("--json --duration 0s")), &first);

    let [mut interrupted, mut patient] = [(); 2].map(|()| Guard::piped(&mut follow("--json")));
    for follower in [&interrupted, &patient] {
        let caught = || u64::from_str_radix(&follower.status_field("SigCgt"), 16).unwrap();
        wait_until("tally handles SIGINT", || caught() & 1 << (libc::SIGINT - 1) != 0);
    }
    interrupted.signal(Signal::SIGINT);
    assert_agrees(&interrupted.read_json(), &first);
    program.write_line("");
    let second = program.read_json();
    program.wait();
    assert_agrees(&patient.read_json(), &second);
}

#[test]
fn what_is_no_ring_gets_one_clear_error() {
    let directory = tempfile::tempdir().unwrap();
    let at = |name| directory.path().join(name);
    nix::unistd::mkfifo(&at("fifo"), Mode::S_IRWXU).unwrap();
    std::os::unix::fs::symlink(at("fifo"), at("link")).unwrap();
    fs::write(at("empty"), "").unwrap();
    fs::write(at("text"), "some words\n".repeat(50)).unwrap();
    fs::write(at("cut"), &fs::read(RECORDED).unwrap()[..1000]).unwrap();
    for (name, cause) in [
        ("fifo", "not a regular file"),
        ("link", "not a regular file"),
        ("empty", "no ring header"),
        ("text", "not an OCaml runtime-events file"),
        ("cut", "truncated"),
        ("missing", "No such file"),
    ] {
        let message = failure(&mut gc(at(name), ""));
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
    assert!(failure(&mut gc("--pid", &std::process::id().to_string())).contains("has no ring"));
}

#[test]
fn a_ring_that_shrinks_while_it_is_read_gives_a_partial_result() {
    let Some(churn) = Program::build(&[CHURN]) else { return };
    let mut program = Guard::piped(&mut churn.logging("1 100 wait"));
    let pid = program.read_json().pid();
    let mut follower = Guard::piped(&mut gc(format!("--pid={pid}"), "--json"));
    wait_until("tally follows the ring", || {
        follower.status_field("State").starts_with('S') && has_open(&follower, &churn.ring_of(pid))
    });
    fs::File::create(churn.ring_of(pid)).unwrap();
    assert!(follower.read_json().has("partial"));
}
