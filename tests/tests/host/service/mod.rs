//! The agent among the programs that operators run it with.

mod backlog;
mod clickhouse;
mod config;
mod ecs;
mod metrics;
mod rsyslog;
mod schema;

use std::path::{Path, PathBuf};
use std::process::Command;

use tally_tests::{Cgroup, Guard, root_or_skip, shell, skip, workload};

const POD: &str = "0b1c2d3e-0000-4111-8222-333344445555";

/// The path that `cargo xtask test` puts in this variable, if we are also root.
fn provided(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        skip(&format!("{variable} is not set; `cargo xtask test` sets it"));
    }
    path.filter(|_| root_or_skip())
}

fn packaged(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../packaging").join(file)
}

/// The standard output of a command that must succeed.
#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (output.stdout.escape_ascii(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{}: {stdout}\n{stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// Processes of many kinds, in a unit and in a pod. Dropping it ends the one that still lives.
struct Scene {
    _survivor: Guard,
    unit: Cgroup,
    pod: Cgroup,
}

impl Scene {
    /// Five exits, two of them failures, in `build.service`; one, and the survivor, in the pod.
    fn play(cgroup: &Cgroup) -> Self {
        let unit = cgroup.child("build.service");
        let pod = cgroup.child(&format!("kubepods/burstable/pod{POD}/{}", "c0".repeat(32)));
        let mut survivor = pod.spawn(&mut workload("hold 16"));
        survivor.read_line();
        pod.run(&mut workload("burn 50"));
        unit.run(&mut workload("faults 20000"));
        unit.run(Command::new("true").args(["'\"\\\n\u{1b}", &"é".repeat(20_000)]));
        for script in ["exit 3", "kill -KILL $$", "kill -PIPE $$"] {
            unit.run(&mut shell(script));
        }
        Self { _survivor: survivor, unit, pod }
    }
}
