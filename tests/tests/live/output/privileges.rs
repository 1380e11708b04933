//! What the agent can still do once it has attached.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tally_tests::{Agent, Cgroup, FileAgent, Guard, NOBODY, Record};

const CAP_CHOWN: u64 = 1 << 0;
const CAP_DAC_OVERRIDE: u64 = 1 << 1;
const CAP_DAC_READ_SEARCH: u64 = 1 << 2;
const CAP_SYS_PTRACE: u64 = 1 << 19;
const CAP_CHECKPOINT_RESTORE: u64 = 1 << 40;

fn assert_every_thread_holds(agent: &Guard, capabilities: u64) {
    let threads: Vec<_> = fs::read_dir(format!("/proc/{}/task", agent.pid())).unwrap().collect();
    assert!(threads.len() > 1);
    for thread in threads {
        let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
        let (none, kept) = ("0".repeat(16), format!("{capabilities:016x}"));
        let sets = [("Inh", &none), ("Prm", &kept), ("Eff", &kept), ("Bnd", &kept), ("Amb", &none)];
        for (set, expected) in sets {
            assert!(status.contains(&format!("Cap{set}:\t{expected}")), "{status}");
        }
        assert!(status.contains("NoNewPrivs:\t1"), "{status}");
    }
}

#[test]
fn one_capability_is_enough_to_sample_other_users() {
    let cgroup = Cgroup::new();
    let mut older = cgroup.spawn(Command::new("cat").uid(NOBODY).gid(NOBODY).current_dir("/"));
    older.write_line("ready");
    older.read_line();
    let mut agent = Agent::watch(&cgroup, "--sample-interval 100ms");
    assert_every_thread_holds(&agent.process, CAP_SYS_PTRACE);

    let first = agent.wait_for_sample(older.pid());
    assert_eq!((first.argv(), first.text("cwd")), (vec!["cat"], "/"));
    assert!(first.has("exe") && first["smaps"].number("pss_bytes") > 0, "{first}");
    older.write_line("use some CPU");
    agent.wait_for("a later sample", |record| record.is("sample") && record["seq"] != first["seq"]);
    assert!(agent.stop().of_type("loss").is_empty());
}

#[test]
fn options_keep_only_the_further_capabilities_that_they_need() {
    let (cgroup, file) = (Cgroup::new(), tempfile::NamedTempFile::new().unwrap());
    for (options, more) in [
        ("", 0),
        ("--group 1", CAP_CHOWN),
        ("--ocaml", CAP_DAC_READ_SEARCH | CAP_CHECKPOINT_RESTORE),
    ] {
        let agent = FileAgent::watch(&cgroup, file.path(), options);
        assert_every_thread_holds(&agent.process, CAP_SYS_PTRACE | CAP_DAC_OVERRIDE | more);
        agent.stop();
    }
}
