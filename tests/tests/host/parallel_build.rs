//! A real `make -j` of C files, against the cgroup's `cpu.stat`. Needs root, make and gcc.

use std::process::Command;

use tally_tests::{Agent, Cgroup, Record, assert_close, root_or_skip, turn, wait_until, workload};
use tempfile::TempDir;

const FILES: usize = 24;

pub fn project() -> TempDir {
    let directory = TempDir::new().unwrap();
    let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    for file in 0..FILES {
        let function = |n| {
            format!(
                "int f{file}_{n}(int x) {{ while (x % {n}) x += printf(\"%d\", x); return x; }}\n"
            )
        };
        let functions: String = (2..20).map(function).collect();
        write(&format!("part{file}.c"), &format!("#include <stdio.h>\n{functions}"));
    }
    write("main.c", "int main(void) { return 0; }\n");
    write("Makefile", "CC = gcc\nCFLAGS = -O2\nmain: $(patsubst %.c,%.o,$(wildcard *.c))\n");
    directory
}

fn build(cgroup: &Cgroup) {
    let project = project();
    let mut make = Command::new("make");
    assert!(cgroup.run(make.args(["-s", "-j4"]).current_dir(&project)).status.success());
}

#[test]
fn a_builds_records_add_up_to_cpu_stat() {
    if !root_or_skip() {
        return;
    }
    let _turn = turn();
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    build(&cgroup);
    let stream = agent.stop();

    assert_eq!(stream.exits().iter().filter(|exit| exit["comm"] == "cc1").count(), FILES + 1);
    assert_close("summed cpu_ns", stream.sum(Some("exit"), "cpu_ns"), cgroup.cpu_ns(), 1.0);
}

#[test]
fn deltas_add_up_to_the_growth_of_cpu_stat_beside_an_older_service() {
    if !root_or_skip() {
        return;
    }
    let _turn = turn();
    let cgroup = Cgroup::new();
    let mut service = cgroup.spawn(&mut workload("burn 600000"));
    wait_until("the service has a past", || cgroup.cpu_ns() > 300_000_000);
    // It stands still while the agent starts and stops, so that both count the same period.
    service.pause();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 300ms");
    let before_ns = cgroup.cpu_ns();
    service.resume();
    build(&cgroup);
    agent.wait_for("a busy sample", |record| {
        record["pid"] == service.pid() && record.number("cpu_delta_ns") > 0
    });
    service.pause();
    let stream = agent.stop();

    assert!(service.is_running());
    let growth_ns = cgroup.cpu_ns() - before_ns;
    assert_close("summed cpu_delta_ns", stream.sum(None, "cpu_delta_ns"), growth_ns, 1.0);
}
