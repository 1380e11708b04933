//! Sampled page faults: `fault_sites`, `cow_faults` and `fault` records.

use std::collections::BTreeSet;

use serde_json::Value;
use tally_tests::{Agent, Cgroup, Record, Stream, assert_close, scaled, turn, workload};
use tempfile::NamedTempFile;

const PAGE: u64 = 4096;

fn file_of(pages: u64) -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, vec![1; (pages * PAGE) as usize]).unwrap();
    let path = file.path().canonicalize().unwrap().to_str().unwrap().to_owned();
    (file, path)
}

fn top_site(exit: &Value) -> (&str, u64) {
    let site = &exit["fault_sites"][0];
    assert!(site.is_object(), "no sites: {exit}");
    (site.text("mapping"), site.number("faults"))
}

/// arm64 has no tracepoint that tells how a page was accessed, and must say so.
fn tells_access(stream: &Stream) -> bool {
    let tells = cfg!(target_arch = "x86_64");
    assert_eq!(stream.start()["unavailable"].has("cow_faults"), !tells, "{}", stream.start());
    tells
}

#[test]
fn by_default_an_exit_sums_up_its_faults() {
    let _turn = turn();
    let (faults, pages) = scaled((100_000, 5000), (20_000, 1000));
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "");
    let toucher = cgroup.run(&mut workload(&format!("faults {faults}")));
    let writer = cgroup.run_json(&mut workload(&format!("write-after-fork {pages}"))).remove(0);
    let stream = agent.stop();

    assert!(stream.of_type("fault").is_empty());
    let (toucher, writer) = (stream.exit_of(toucher.pid), stream.exit_of(writer.pid()));
    assert_eq!(top_site(toucher).0, "[anon]");
    assert_close("faults at the top site", top_site(toucher).1, faults, 20.0);
    if tells_access(&stream) {
        // Starting a program and returning from a fork write to a few shared pages too.
        assert!(toucher.number("cow_faults") < 100, "{toucher}");
        assert!((pages..pages + 100).contains(&writer.number("cow_faults")), "{writer}");
    } else {
        assert!(!writer.has("cow_faults"), "{writer}");
    }
}

#[test]
fn a_process_with_fewer_faults_than_one_period_has_no_sites() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--fault-period 200");
    cgroup.run_json(&mut workload("spawn --count 20"));
    let stream = agent.stop();

    let small = stream.exits().into_iter().filter(|exit| exit["comm"] == "true");
    assert_eq!(small.filter(|exit| !exit.has("fault_sites")).count(), 20);
}

#[test]
fn sites_are_files_the_heap_the_stack_or_anonymous() {
    let _turn = turn();
    const PAGES: u64 = 1000;
    let (cgroup, (_file, path)) = (Cgroup::new(), file_of(PAGES));
    let mut agent = Agent::watch(&cgroup, "--fault-period 4");
    for (behaviour, mapping) in [
        (format!("touch-file {path}"), &*path),
        (format!("touch-heap {PAGES}"), "[heap]"),
        (format!("touch-stack {PAGES}"), "[stack]"),
        (format!("faults {PAGES}"), "[anon]"),
    ] {
        let exit = agent.wait_for_exit(cgroup.run(&mut workload(&behaviour)).pid);
        assert_eq!(top_site(&exit).0, mapping, "{exit}");
        // The sampling counter is shared with whatever else runs on the CPU.
        assert_close(mapping, top_site(&exit).1, PAGES, 25.0);
    }
    agent.stop();
}

#[test]
fn with_a_period_of_one_every_fault_is_an_event() {
    const PAGES: u64 = 200;
    let (cgroup, (_file, path)) = (Cgroup::new(), file_of(PAGES));
    let agent = Agent::watch(&cgroup, "--faults events --fault-period 1");
    let pid = cgroup.run(workload("touch-file").arg(&path)).pid;
    let stream = agent.stop();

    let faults = stream.of_pid("fault", pid).into_iter().filter(|fault| fault["mapping"] == path);
    let faults: Vec<_> = faults.collect();
    let offsets: BTreeSet<_> = faults.iter().map(|fault| fault.number("offset")).collect();
    assert_eq!(offsets, (0..PAGES).map(|page| page * PAGE).collect());
    let access = tells_access(&stream).then_some("write");
    for fault in faults {
        assert_eq!(fault["id"], stream.exit_of(pid)["id"]);
        assert_eq!((fault.number("tid"), fault.number("weight")), (pid.into(), 1));
        assert_eq!(fault["access"].as_str(), access);
        assert!(fault.has("cpu") && !fault.has("major"), "{fault}");
    }
}

#[test]
fn the_weights_of_sampled_faults_add_up_to_all_of_them() {
    let _turn = turn();
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--faults events --fault-period 50");
    let usage = cgroup.run(&mut workload("faults 20000"));
    let stream = agent.stop();

    assert_close("events", stream.of_type("fault").len() as u64, usage.minor_faults / 50, 10.0);
    assert_close("weights", stream.sum(Some("fault"), "weight"), usage.minor_faults, 10.0);
}

#[test]
fn with_faults_off_only_the_totals_remain() {
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--faults off");
    let child = cgroup.run_json(&mut workload("write-after-fork 2000")).remove(0);
    let stream = agent.stop();

    let exit = stream.exit_of(child.pid());
    assert_eq!(exit["minor_faults"], child["minor_faults"]);
    assert!(!exit.has("cow_faults") && !exit.has("fault_sites"), "{exit}");
    assert!(stream.of_type("fault").is_empty());
}
