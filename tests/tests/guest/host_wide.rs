//! `tally watch` with no scope, as a service runs it.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use tally_tests::{Cgroup, Guard, Record, assert_close, shell, workload};

use crate::machine::{SPARE_DISK, Setting, sh, watch_everything};

fn pids() -> BTreeSet<u32> {
    let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).collect()
}

#[test]
fn the_first_samples_are_every_process_and_no_kernel_thread() {
    let agent = watch_everything("");
    let mut expected = pids();
    // Only a kernel thread or a zombie has no program.
    expected.retain(|pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok());
    let stream = agent.stop();
    let sampled: BTreeSet<u32> =
        stream.of_type("sample").iter().map(|sample| sample.pid()).collect();
    assert_eq!(sampled, expected);
    let init = stream.of_pid("sample", 1)[0];
    assert_eq!(init.argv()[..2], ["/bin/sh", "/guest/init"]);
    assert_eq!((init.text("exe"), init.text("cgroup")), ("/usr/bin/dash", "/"));
    assert!(init.has("preexisting"), "{init}");
}

#[test]
fn every_process_in_every_cgroup_gets_one_exit() {
    let cgroup = Cgroup::new();
    let agent = watch_everything("");
    let at_the_root = Guard::piped(&mut workload("mixed --count 60")).wait();
    assert!(at_the_root.status.success());
    let below = cgroup.run_whole("mixed --count 60").pop().unwrap();

    let stream = agent.stop();
    // One more process started the second storm inside its cgroup.
    assert_eq!(stream.stop().number("exits_seen"), 2 * 61 + 1);
    for (parent, path) in [(at_the_root.pid, "/"), (below.pid(), &cgroup.name())] {
        let children = stream.exits().into_iter().filter(|exit| exit["ppid"] == parent);
        assert_eq!(children.filter(|exit| exit["cgroup"] == path).count(), 60, "in {path}");
    }
    let inside = stream.exits().into_iter().filter(|exit| exit["cgroup"] == cgroup.name());
    assert_close("CPU", inside.map(|exit| exit.number("cpu_ns")).sum(), cgroup.cpu_ns(), 1.0);
}

#[test]
fn a_kernel_thread_that_ends_gets_no_exit() {
    let agent = watch_everything("");
    // Each ext4 mount has a kernel thread of its own.
    sh(&format!("mke2fs {SPARE_DISK} 8192 >/dev/null && mount -t ext4 {SPARE_DISK} /mnt"));
    let with_mount = pids();
    sh("umount /mnt");
    let ended = &with_mount - &pids();
    assert!(!ended.is_empty());
    let stream = agent.stop();
    ended.iter().for_each(|&pid| assert_eq!(stream.of_pid("exit", pid), [] as [&Value; 0]));
    assert_eq!(stream.lost("exit"), 0);
}

/// The kernel forks it from one of its own threads.
#[test]
fn a_program_that_the_kernel_starts_is_a_process_like_any_other() {
    let _handler = Setting::new("/proc/sys/kernel/core_pattern", "|/bin/dd of=/dev/null");
    let mut agent = watch_everything("");
    Guard::spawn(&mut shell("kill -SEGV $$")).wait();
    let exit = agent.wait_for("dd's exit", |record| record.is("exit") && record["comm"] == "dd");
    assert_eq!(exit.argv(), ["/bin/dd", "of=/dev/null"]);
    assert!(exit.number("read_chars") > 4096 && exit.has("exit_code"), "{exit}");
    assert!(!exit.has("preexisting") && !exit.has("forked"), "{exit}");
    assert_eq!(agent.stop().stop().number("exits_seen"), 2);
}
