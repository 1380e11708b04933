//! `watch --ocaml` and `run --ocaml`.

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;
use tally_tests::{Agent, Cgroup, Stream, json_lines, root_or_skip, shell, tally, wait_until};

use super::*;

const NOBODY: u32 = 65534;
const OFTEN: &str = "--ocaml --sample-interval 200ms";

fn churn_as_root() -> Option<Program> {
    if !root_or_skip() {
        return None;
    }
    Program::build(&[CHURN])
}

/// Runs a script under `run --ocaml`. Returns the lines that it printed, the records, and the
/// temporary directory.
fn run(churn: &Program, options: &str, script: &str) -> (Vec<Value>, Stream, TempDir) {
    let (scratch, records) = (tempfile::tempdir().unwrap(), churn.directory().join("records"));
    fs::set_permissions(&scratch, Permissions::from_mode(0o1777)).unwrap();
    let mut command = tally();
    command.args(["run", "--ocaml", "-o"]).arg(&records).args(options.split_whitespace());
    command.args(["--", "sh", "-c", script]).current_dir(churn.directory());
    let printed = stdout(command.env("TMPDIR", scratch.path()));
    (json_lines(printed.as_bytes()), Stream::read(records), scratch)
}

fn wait_for_interval(agent: &mut Agent, pid: u32) -> Value {
    agent.wait_for("a gc record", |record| record.is("gc") && record["pid"] == pid)
}

#[test]
fn a_thousand_short_programs_each_get_their_own_figures() {
    let Some(churn) = churn_as_root() else { return };
    let script = "for i in $(seq 1000); do ./program 1 $((i % 10)); done";
    let (stats, stream, scratch) = run(&churn, "--user nobody", script);
    let with_gc: Vec<_> = stream.exits().into_iter().filter(|exit| exit.has("gc")).collect();
    assert_eq!((stats.len(), with_gc.len()), (1000, 1000));
    for (exit, stat) in with_gc.iter().zip(stats) {
        assert_eq!(exit.pid(), stat.pid());
        assert_agrees(&exit["gc"], &stat);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_forked_child_and_a_program_that_wraps_its_ring_are_whole() {
    let Some(churn) = churn_as_root() else { return };
    let script = "./program 1 50 fork; OCAMLRUNPARAM=e=14 ./program 1 4000";
    let (stats, stream, _) = run(&churn, "", script);
    assert!(stats[2].number("minor_collections") * 100 > 2 << 14, "{stats:?}");
    assert_eq!(stats.len(), 3);
    for stat in stats {
        let gc = &stream.exit_of(stat.pid())["gc"];
        assert!(gc["minor_collections"] == stat["minor_collections"] && !gc.has("partial"), "{gc}");
    }
}

#[test]
fn the_summary_of_a_run_tells_of_the_collector() {
    let Some(churn) = churn_as_root() else { return };
    let output = tally().args(["run", "--ocaml"]).arg(churn.path()).args(["1", "50"]).output();
    let summary = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(summary.contains("in 1 program, longest pause"), "{summary}");
}

#[test]
fn a_process_that_outlives_the_command_can_still_start_ocaml() {
    let Some(churn) = churn_as_root() else { return };
    let script = "mkfifo go; (read line <go; ./program 1 1 >late) >/dev/null 2>&1 &";
    let _kept = run(&churn, "", script);
    fs::write(churn.directory().join("go"), "\n").unwrap();
    let late = || fs::read_to_string(churn.directory().join("late")).unwrap_or_default();
    wait_until("the late program has run", || late().contains("minor_words"));
}

#[test]
fn intervals_add_up_to_the_exit_even_in_a_container() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, OFTEN);
    // The ring is on a file system that only the program can see.
    let mut contained = Command::new("unshare");
    contained.args(["--pid", "--mount", "--fork", "sh", "-c"]);
    contained.arg("mkdir in; mount -t tmpfs none in; cd in; exec ../program 2 100 wait");
    contained.current_dir(churn.directory()).env("OCAML_RUNTIME_EVENTS_START", "1");
    let mut program = cgroup.spawn(&mut contained);
    assert_eq!(program.read_json().pid(), 1);
    let pid = agent.wait_for("a gc record", |record| record.is("gc")).pid();
    program.write_line("");
    let stat = program.read_json();
    program.wait();
    let exit = agent.wait_for_exit(pid);
    assert_agrees(&exit["gc"], &stat);
    assert!(exit["gc"].text("pause_max_time") > exit.text("start_time"));
    assert!(exit["gc"].text("pause_max_time") < exit.text("time"));

    let stream = agent.stop();
    let intervals = stream.of_type("gc");
    assert!(intervals.len() > 1 && intervals.iter().all(|it| it["id"] == exit["id"]));
    for figure in ["minor_collections", "major_collections", "promoted_bytes", "gc_ns"] {
        let sum: u64 = intervals.iter().filter_map(|it| it["gc"][figure].as_u64()).sum();
        assert_eq!(exit["gc"][figure], sum, "{figure}");
    }
}

#[test]
fn a_new_process_is_found_long_before_its_first_sample() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--ocaml --sample-interval 1h");
    let mut program = cgroup.spawn(&mut churn.logging("1 100 wait"));
    let stat = program.read_json();
    wait_until("the agent opens the ring", || has_open(&agent.process, &churn.ring_of(stat.pid())));
    program.wait();
    assert!(!churn.ring_of(stat.pid()).exists());
    assert_agrees(&agent.wait_for_exit(stat.pid())["gc"], &stat);
}

#[test]
fn an_older_process_has_its_whole_life_in_its_exit_and_none_of_its_past_in_an_interval() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let mut program = cgroup.spawn(&mut churn.logging("1 100 wait"));
    let stat = program.read_json();
    let mut agent = Agent::watch(&cgroup, OFTEN);
    assert_eq!(wait_for_interval(&mut agent, stat.pid())["gc"]["minor_collections"], 0);
    program.signal(Signal::SIGKILL);
    assert_agrees(&agent.wait_for_exit(stat.pid())["gc"], &stat);
}

#[test]
fn preserved_files_are_read_and_kept_and_only_on_request() {
    let Some(churn) = churn_as_root() else { return };
    let (cgroup, rings) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let agent = Agent::watch(&cgroup, &format!("--ocaml-dir {}", rings.path().display()));
    let plain = Agent::watch(&cgroup, "");
    let preserved = || {
        let mut command = churn.logging("1 1");
        command.env(PRESERVE, "1");
        command
    };
    let in_cwd = cgroup.run_json(&mut preserved());
    let elsewhere = cgroup.run_json(preserved().env("OCAML_RUNTIME_EVENTS_DIR", rings.path()));
    let stream = agent.stop();
    for stat in in_cwd.iter().chain(&elsewhere) {
        assert_agrees(&stream.exit_of(stat.pid())["gc"], stat);
    }
    assert!(churn.ring_of(in_cwd[0].pid()).exists());
    assert!(!plain.stop().exit_of(in_cwd[0].pid()).has("gc"));
}

#[test]
fn a_ring_left_by_an_earlier_owner_of_the_pid_is_not_credited() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--ocaml");
    let mut script = shell("unshare --pid --fork ./program 1 1; unshare --pid --fork true");
    script.env("OCAML_RUNTIME_EVENTS_START", "1").env(PRESERVE, "1");
    let stats = cgroup.run_json(script.current_dir(churn.directory()));
    let stream = agent.stop();
    let first: Vec<_> = stream.exits().into_iter().filter(|exit| exit["ns_pid"] == 1).collect();
    assert_agrees(&first[0]["gc"], &stats[0]);
    assert!(first[1]["comm"] == "true" && !first[1].has("gc"), "{first:?}");
}

#[test]
fn an_overrun_or_truncated_ring_is_partial() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, OFTEN);
    for ring_size in ["e=6", "e=16"] {
        let mut program = cgroup.spawn(churn.logging("1 200 wait").env("OCAMLRUNPARAM", ring_size));
        let pid = program.read_json().pid();
        wait_for_interval(&mut agent, pid);
        if ring_size == "e=16" {
            fs::File::create(churn.ring_of(pid)).unwrap();
        }
        program.wait();
        let gc = &agent.wait_for_exit(pid)["gc"];
        assert!(gc.has("partial") && gc.has("lost_words") == (ring_size == "e=6"), "{gc}");
    }
    agent.stop();
}

/// Makes every open of one file wait until the result is dropped, as a hung file system would.
fn hold_opens(path: &Path) -> Option<OwnedFd> {
    let path = CString::new(path.as_os_str().as_bytes()).unwrap();
    // SAFETY: the descriptor is new, and `path` ends with a NUL.
    unsafe {
        let group = libc::fanotify_init(libc::FAN_CLASS_CONTENT | libc::FAN_CLOEXEC, 0);
        let group = (group >= 0).then(|| OwnedFd::from_raw_fd(group))?;
        let (add, opens) = (libc::FAN_MARK_ADD, libc::FAN_OPEN_PERM);
        let marked =
            libc::fanotify_mark(group.as_raw_fd(), add, opens, libc::AT_FDCWD, path.as_ptr());
        (marked == 0).then_some(group)
    }
}

#[test]
fn a_file_that_hangs_costs_only_its_own_users_figures() {
    let Some(churn) = churn_as_root() else { return };
    let cgroup = Cgroup::new();
    let mut stuck = cgroup.spawn(churn.logging("1 1 wait").uid(NOBODY));
    let pid = stuck.read_json().pid();
    let Some(_held) = hold_opens(&churn.ring_of(pid)) else {
        return skip("this kernel has no fanotify permission events");
    };
    let mut agent = Agent::watch(&cgroup, "--ocaml");
    agent.wait_for_sample(pid);
    let stat = &cgroup.run_json(churn.logging("1 5").env(PRESERVE, "1"))[0];
    assert_agrees(&agent.wait_for_exit(stat.pid())["gc"], stat);
    stuck.wait();
    let stream = agent.stop();
    assert_eq!((stream.exit_of(pid).has("gc"), stream.lost("gc")), (false, 1));
}
