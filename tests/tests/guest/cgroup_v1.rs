//! A machine that mounts cgroup v1 alone, as older container hosts do.

use std::fs;

use tally_tests::{Guard, Record, json_lines, shell, tally, workload};

use crate::machine::{sh, watch_everything};

#[test]
fn this_machine_has_no_cgroup_v2() {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap();
    assert!(cgroups.contains(":name=systemd:") && !cgroups.contains("0::"), "{cgroups}");
}

#[test]
fn a_container_is_named_from_its_v1_cgroups() {
    let id = "c0ffee00".repeat(8);
    let path = format!("/system.slice/docker-{id}.scope");
    let in_each = |command: &str| {
        format!("set -e; for root in /sys/fs/cgroup/*; do dir=$root{path}; {command}; done")
    };
    sh(&in_each("mkdir -p $dir"));
    let mut agent = watch_everything("--sample-interval 1s");
    let script = in_each("echo 0 >$dir/cgroup.procs") + "; exec $WORKLOAD hold 1";
    let mut process = Guard::piped(&mut shell(&script));
    process.read_line();
    let pid = process.pid();
    let sample =
        agent.wait_for("a sample", |record| record["pid"] == pid && record["comm"] == "workload");
    let snapshot = tally().args(["snapshot", &pid.to_string()]).output().unwrap();
    process.wait();
    sh(&in_each("rmdir $dir"));

    for record in [&sample, &json_lines(&snapshot.stdout)[0], agent.stop().exit_of(pid)] {
        assert_eq!(record.text("cgroup"), path);
        assert_eq!(record.text("container_id"), id);
        assert_eq!(record.text("unit"), format!("docker-{id}.scope"));
    }
}

#[test]
fn run_counts_a_whole_tree() {
    let records = tempfile::NamedTempFile::new().unwrap();
    let storm = workload("mixed --count 30");
    let mut run = tally();
    run.args(["run", "-o"])
        .arg(records.path())
        .arg("--")
        .arg(storm.get_program())
        .args(storm.get_args());
    assert!(run.output().unwrap().status.success());
    assert_eq!(tally_tests::Stream::read(records.path()).exits().len(), 31);
}

#[test]
fn a_v1_directory_is_refused_as_a_scope() {
    let scope = ["watch", "--duration=1s", "--cgroup", "/sys/fs/cgroup/pids"];
    let output = tally().args(scope).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && output.stdout.is_empty(), "{message}");
    assert!(message.contains("cgroup v2"), "{message}");
}
