//! The cost of accounting for one short process, beside the other tools that try.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use tally_tests::Cgroup;

use super::cost_of;
use crate::bench::Comparison;
use crate::rig::{self, Tracer, is_type, number};
use crate::tools::debian;

const PROCESSES: u32 = 10_000;
/// A copy of `true` whose name tells its lines from other programs'.
const NAME: &str = "brief";
/// The peers do not say when they have attached.
const ATTACHING: Duration = Duration::from_millis(1500);

const BPFTRACE: &str = r#"
    tracepoint:syscalls:sys_enter_execve /cgroup == cgroupid(str($1))/ { join(args->argv); }
    tracepoint:sched:sched_process_exit /cgroup == cgroupid(str($1))/ {
        printf("exit %s %d %d %d %d\n", comm, pid, curtask->real_parent->tgid, curtask->exit_code,
               curtask->se.sum_exec_runtime);
    }"#;

/// If a line reports the end of one of our processes: its CPU nanoseconds, where the tool tells.
type Read = fn(&str) -> Option<Option<u64>>;

#[derive(Default)]
struct Seen {
    processes: u64,
    cpu_ns: Option<u64>,
}

pub fn run(tally: &Path) -> Result<()> {
    debian::install(&["libbpf-tools", "bpftrace", "forkstat"])?;
    let folder = tempfile::tempdir()?;
    let program = folder.path().join(NAME);
    std::fs::copy("/bin/true", &program)?;
    let cgroup = rig::scratch_cgroup()?;
    let scope = cgroup.path().display().to_string();

    let watch = |options: &[&str]| -> (_, Read) {
        let read = |line: &str| is_type(line, "exit").then(|| number(line, "cpu_ns"));
        let mut command = rig::watch(tally, &cgroup);
        command.args(options);
        (command, read)
    };
    let exitsnoop = || -> (_, Read) { (peer(&["exitsnoop", "--cgroup", &scope]), |_| Some(None)) };
    let execsnoop = || -> (_, Read) { (peer(&["execsnoop", "--cgroup", &scope]), |_| None) };
    let bpftrace = || -> (_, Read) {
        let script = BPFTRACE.replace("str($1)", &format!("{scope:?}"));
        let read =
            |line: &str| Some(line.strip_prefix("exit ")?.split_whitespace().last()?.parse().ok());
        (peer(&["bpftrace", "-B", "full", "-e", &script]), read)
    };
    let forkstat = || -> (_, Read) {
        (peer(&["forkstat", "-e", "exec,exit"]), |line| line.contains(" exit ").then_some(None))
    };
    let taskstats = || -> (_, Read) {
        let read =
            |line: &str| Some(Some((number(line, "ac_utime")? + number(line, "ac_stime")?) * 1000));
        (peer(&[&tally.to_string_lossy(), "taskstats", "listen"]), read)
    };

    let storm = |tools| measure(&cgroup, &program, tools);
    let units = ["µs/process", "in probes", "% seen", "% of CPU"];
    Comparison::new(format!("Agent CPU and BPF run time, over {PROCESSES} short processes"), units)
        .contender("tally", || storm(vec![watch(&[])]))
        .contender("tally --faults off", || storm(vec![watch(&["--faults", "off"])]))
        .contender("exitsnoop", || storm(vec![exitsnoop()]))
        .contender("execsnoop + exitsnoop", || storm(vec![execsnoop(), exitsnoop()]))
        .contender("bpftrace", || storm(vec![bpftrace()]))
        .contender("forkstat", || storm(vec![forkstat()]))
        .contender("taskstats listener", || storm(vec![taskstats()]))
        .run(3)?;
    Ok(())
}

/// The peers need tracefs, which is mounted for them alone.
fn peer(words: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    let script = r#"mount -t tracefs none /sys/kernel/tracing; exec "$@""#;
    command.args(["--mount", "sh", "-c", script, "sh"]).args(words).stderr(Stdio::null());
    command
}

fn measure(cgroup: &Cgroup, program: &Path, tools: Vec<(Command, Read)>) -> Result<[f64; 4]> {
    let start = |(mut command, read): (Command, Read)| {
        Tracer::spawn(&mut command, move |seen: &mut Seen, line| {
            // The storm's own command line holds the name too.
            let ours = line.contains(NAME) && !line.contains("--rusage");
            if let Some(cpu_ns) = ours.then(|| read(line)).flatten() {
                seen.processes += 1;
                seen.cpu_ns = cpu_ns.map(|more| seen.cpu_ns.unwrap_or(0) + more);
            }
        })
    };
    let mut storm = rig::workload(&format!("spawn --count {PROCESSES} --rusage --"))?;
    let tracers: Vec<_> = tools.into_iter().map(start).collect();
    std::thread::sleep(ATTACHING);
    let (children, [own, probes]) = cost_of(&tracers, || cgroup.run_json(storm.arg(program)))?;
    let mut seen = Seen::default();
    for tracer in tracers {
        seen = tracer.stop()?;
    }
    let true_ns: f64 = children.iter().filter_map(|child| child["cpu_ns"].as_f64()).sum();
    let each = 1e6 / f64::from(PROCESSES);
    Ok([
        (own + probes) * each,
        probes * each,
        100.0 * seen.processes as f64 / f64::from(PROCESSES),
        seen.cpu_ns.map_or(f64::NAN, |cpu_ns| 100.0 * cpu_ns as f64 / true_ns),
    ])
}
