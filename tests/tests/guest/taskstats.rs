//! `tally taskstats listen`, which hears every exit on the machine.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use serde_json::Value;
use tally_tests::{
    Agent, Cgroup, Guard, Record, json_lines, shell, tally, tally_path, wait_until, workload,
};
use tempfile::TempDir;

use crate::machine::{Setting, require_guest};

fn listen(options: &str) -> Command {
    require_guest();
    let mut command = tally();
    command.args(["taskstats", "listen"]).args(options.split_whitespace());
    command
}

/// A listener whose records, which have no `id`, go to a file.
struct Listener {
    process: Guard,
    folder: TempDir,
}

impl Listener {
    /// `DIR` in the options is its folder.
    fn start(options: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = listen(&options.replace("DIR", folder.path().to_str().unwrap()));
        command.stdout(std::fs::File::create(folder.path().join("out")).unwrap());
        let listener = Self { process: Guard::spawn(&mut command), folder };
        listener.wait_until_it_hears();
        listener
    }

    fn wait_until_it_hears(&self) {
        let size = || self.folder.path().join("out").metadata().unwrap().len();
        let before = size();
        wait_until("it writes", || shell(":").status().unwrap().success() && size() > before);
    }

    fn stop(&mut self) -> Vec<Value> {
        self.process.signal(Signal::SIGTERM);
        assert!(self.process.wait().status.success());
        json_lines(&std::fs::read(self.folder.path().join("out")).unwrap())
    }
}

#[test]
fn listen_and_watch_agree_on_faults_and_delays() {
    let (_accounting, cgroup) = (Setting::delay_accounting(), Cgroup::new());
    let (agent, mut listener) = (Agent::watch(&cgroup, ""), Listener::start("--as-exits"));
    let disk = "exec dd if=/dev/nvme0n1 of=/dev/null iflag=direct bs=64k count=500 status=none";
    let reader = cgroup.run(&mut shell(disk)).pid;
    cgroup.run(&mut workload("write-after-fork 500"));
    cgroup.run(&mut workload("mixed --count 30"));

    let (stream, heard) = (agent.stop(), listener.stop());
    assert!(stream.exit_of(reader)["delays"].number("blkio_ns") > 0);
    assert_eq!(stream.exits().len(), 34);
    for exit in stream.exits() {
        let same: Vec<_> = heard.iter().filter(|record| record["pid"] == exit["pid"]).collect();
        let [same] = same[..] else { panic!("{exit} was heard as {same:?}") };
        for field in ["comm", "exit_code", "threads", "major_faults", "forked"] {
            assert_eq!(same[field], exit[field], "{field}: {same} {exit}");
        }
        // After the kernel sends a thread's struct, clearing its id can take one more fault.
        let missed = exit.number("minor_faults").wrapping_sub(same.number("minor_faults"));
        assert!(missed <= exit.number("threads"), "{same} {exit}");
        for cause in ["blkio_ns", "swapin_ns", "reclaim_ns", "wpcopy_ns"] {
            let [heard, watched] = [same, exit].map(|r| r["delays"][cause].as_u64().unwrap_or(0));
            let is_of_late_fault = cause == "wpcopy_ns" && missed > 0 && heard <= watched;
            assert!(heard == watched || is_of_late_fault, "{cause}: {same} {exit}");
        }
    }
}

#[test]
fn a_raw_dump_reads_back_as_the_same_lines() {
    let mut listener = Listener::start("--raw DIR/dump");
    let churn = Guard::piped(&mut workload("thread-churn 3")).wait().pid;
    let heard = listener.stop();
    assert_eq!(heard.iter().filter(|record| record["ac_tgid"] == churn).count(), 4);
    assert!(heard.iter().any(|record| record["ac_pid"] == 0), "no group's struct");

    let dump = listener.folder.path().join("dump");
    assert_eq!(dump.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let output = tally().args(["taskstats", "read"]).arg(dump).output().unwrap();
    assert_eq!(json_lines(&output.stdout), heard);
}

#[test]
fn an_overrun_is_counted_and_reading_resumes() {
    let mut listener = Listener::start("--as-exits --queue-size 32KiB");
    listener.process.pause();
    let storm = Guard::piped(&mut workload("spawn --count 100 --cpus 0")).wait().pid;
    listener.process.resume();
    listener.wait_until_it_hears();
    let later = Guard::spawn(&mut shell("exit 3")).wait().pid;

    let heard = listener.stop();
    let lost: u64 = heard.iter().filter(|r| r.is("loss")).map(|loss| loss.number("count")).sum();
    let written = heard.iter().filter(|record| record["ppid"] == storm).count() as u64;
    // The storm's own two threads end last; a kernel thread or a probing shell may be lost too.
    assert!(written > 0 && (102..110).contains(&(written + lost)), "{written} + {lost}");
    assert_eq!(heard.last().unwrap().number("exits_lost"), lost);
    assert!(heard.iter().any(|record| record["pid"] == later && record["exit_code"] == 3));
}

#[test]
fn where_it_cannot_work_it_says_so() {
    let (mut own_network, mut nobody) = (listen("--duration 60s"), listen("--duration 60s"));
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { own_network.pre_exec(|| Ok(unshare(CloneFlags::CLONE_NEWNET)?)) };
    nobody.uid(65534);
    let mut own_pids = shell(r#"unshare -pf "$0" taskstats listen --duration 60s"#);
    own_pids.arg(tally_path());
    for (mut command, cause) in
        [(own_network, "network namespace"), (own_pids, "pid namespace"), (nobody, "root")]
    {
        let output = command.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{output:?}");
    }
}
