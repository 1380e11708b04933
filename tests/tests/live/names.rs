//! Names, arguments and program paths, which any local user controls.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tally_tests::{
    Agent, Cgroup, Guard, Record, install_program, json_lines, scaled, shell, tally, workload,
    workload_path,
};

#[test]
fn hostile_names_stay_text_in_exits_samples_and_snapshots() {
    let cgroup = Cgroup::new();
    let argument = OsStr::from_bytes(b"a\x80b\nc\x1b[2Jd\"\\");
    let names = [("a) R 1 (b\nc", "a) R 1 (b\nc"), ("fourteen-bytesé", "fourteen-bytes\u{fffd}")];
    let start = |(name, _): (&str, _)| {
        let mut process = cgroup.spawn(workload("rename").arg(name).arg(argument));
        process.read_line();
        process
    };
    let older = names.map(start);
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let newer = names.map(start);

    for (mut process, (name, comm)) in older.into_iter().chain(newer).zip(names.repeat(2)) {
        let snapshot = tally().args(["snapshot", &process.pid().to_string()]).output().unwrap();
        let snapshot = json_lines(&snapshot.stdout).remove(0);
        let pid = process.pid();
        let sample =
            agent.wait_for("a sample", |record| record["pid"] == pid && record["comm"] == comm);
        for record in [snapshot, sample, agent.wait_for_exit(process.wait().pid)] {
            assert_eq!(record["comm"], comm);
            assert_eq!(record.argv()[2..], [name, "a\u{fffd}b\nc\x1b[2Jd\"\\"]);
            assert_eq!(record["ppid"], std::process::id());
        }
    }
    agent.stop();
}

#[test]
fn huge_arguments_leave_an_exact_prefix_and_a_clean_next_record() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let many: Vec<_> = (0..scaled(100_000, 2000)).map(|number| number.to_string()).collect();
    let huge = [
        many,
        vec!["\x01".repeat(100_000)],
        vec!["€".repeat(30_000)],
        vec![String::new(); scaled(50_000, 5000)],
    ];
    let pids =
        huge.each_ref().map(|arguments| cgroup.run(Command::new("true").args(arguments)).pid);
    let next = cgroup.run(Command::new("true").args(["a", "", "b", ""]));
    let stream = agent.stop();

    for (pid, arguments) in pids.into_iter().zip(huge) {
        let exit = stream.exit_of(pid);
        let kept = exit.argv().join("\0");
        assert_eq!(exit["argv_truncated"], true);
        assert!(format!("true\0{}", arguments.join("\0")).starts_with(&kept), "{exit}");
        assert!(kept.len() > 1000, "{exit}");
    }
    let next = stream.exit_of(next.pid);
    assert_eq!(next.argv(), ["true", "a", "", "b", ""]);
    assert!(!next.has("argv_truncated"));
}

#[test]
fn every_long_text_at_once_still_fits_one_line() {
    let (cgroup, directory) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let agent = Agent::watch(&cgroup, "");
    let deep = vec!["\x01".repeat(250); 14].join("/");
    let (inner, cwd) = (cgroup.child(&deep), directory.path().join(&deep));
    std::fs::create_dir_all(&cwd).unwrap();
    install_program(&cwd.join("app"), &std::fs::read(workload_path()).unwrap());
    let mut command = Command::new(cwd.join("app"));
    let usage = inner.run(command.args(["rename", &"\x02".repeat(9000)]).current_dir(&cwd));
    let stream = agent.stop();

    let exit = stream.exit_of(usage.pid);
    assert_eq!((exit.number("exit_code"), exit.number("minor_faults")), (0, usage.minor_faults));
}

#[test]
fn a_rewritten_title_does_not_change_argv() {
    let cgroup = Cgroup::new();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    let mut process = cgroup.spawn(workload("retitle").arg0("original"));
    let child = process.read_json().pid();
    let title = std::fs::read(format!("/proc/{}/cmdline", process.pid())).unwrap();
    assert!(title.starts_with(b"TTTT"));
    let sample = agent.wait_for_sample(process.pid());
    let parent = process.wait().pid;
    let stream = agent.stop();

    for record in [&sample, stream.exit_of(parent), stream.exit_of(child)] {
        assert_eq!(record.argv(), ["original", "retitle"]);
    }
}

#[test]
fn exe_is_the_file_that_really_ran() {
    let (cgroup, scratch) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let directory = scratch.path().canonicalize().unwrap();
    let [script, unlinked, oddly_named] =
        ["script", "app", "app (deleted)"].map(|name| directory.join(name));
    install_program(&script, b"#!/bin/sh\nexit 0\n");
    let program = std::fs::read(workload_path()).unwrap();
    let hold = |path: &PathBuf| {
        install_program(path, &program);
        let mut process = cgroup.spawn(Command::new(path).args(["hold", "1"]));
        process.read_line();
        if path == &unlinked {
            std::fs::remove_file(path).unwrap();
        }
        (process, path.clone())
    };
    let older = [hold(&unlinked), hold(&oddly_named)];
    let mut agent = Agent::watch(&cgroup, "");
    let mut check = |(mut process, path): (Guard, PathBuf)| {
        let exit = agent.wait_for_exit(process.wait().pid);
        assert_eq!(exit["exe"], path.to_str().unwrap());
        assert_eq!(exit.has("exe_deleted"), path == unlinked, "{exit}");
    };
    older.into_iter().for_each(&mut check);
    [hold(&unlinked), hold(&oddly_named)].into_iter().for_each(&mut check);

    let exit = agent.wait_for_exit(cgroup.run(&mut Command::new(&script)).pid);
    assert_eq!(exit["comm"], "script");
    assert_eq!(exit["exe"], std::fs::canonicalize("/bin/sh").unwrap().to_str().unwrap());
    assert_eq!(exit.argv(), ["/bin/sh", script.to_str().unwrap()]);

    let exit = agent.wait_for_exit(cgroup.run(&mut workload("exec-memfd")).pid);
    assert_eq!((exit.text("exe"), exit.argv()), ("memfd:in-memory", vec!["copy", "burn", "0"]));
    agent.stop();
}

#[test]
fn paths_cross_mount_points() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let places = [cgroup.path().to_str().unwrap(), "/proc/sys", "/"];
    let pids = places.map(|place| cgroup.run(shell("exit").current_dir(place)).pid);
    let stream = agent.stop();
    assert_eq!(pids.map(|pid| stream.exit_of(pid).text("cwd")), places);
}
