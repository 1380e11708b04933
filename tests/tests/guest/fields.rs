//! Which fields each kernel and architecture gives, as docs/kernels.md says.

use std::collections::BTreeSet;

use serde_json::Value;
use tally_tests::{Agent, Cgroup, Record, workload};

use crate::machine::Setting;

/// Debian builds its kernels without CONFIG_IRQ_TIME_ACCOUNTING.
const IRQ: &str = "delays.irq_ns";

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().expect("an object").keys().map(String::as_str).collect()
}

#[test]
fn what_is_absent_is_what_start_calls_unavailable() {
    let _accounting = Setting::delay_accounting();
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--faults events --fault-period 10");
    let child = cgroup.run_json(&mut workload("write-after-fork 1000"))[0].pid();
    let stream = agent.stop();
    let (exit, fault) = (stream.exit_of(child), stream.of_pid("fault", child)[0]);

    let counters = "wall_ns cpu_ns cpu_delta_ns user_ns system_ns runqueue_wait_ns peak_rss_bytes \
        minor_faults major_faults voluntary_switches involuntary_switches read_bytes write_bytes \
        read_chars write_chars threads fault_sites";
    counters.split(' ').for_each(|field| assert!(exit.has(field), "no {field}: {exit}"));

    // Only x86 has a page-fault tracepoint, and with it the error code.
    let is_x86 = cfg!(target_arch = "x86_64");
    assert_eq!((exit.has("cow_faults"), fault.has("access")), (is_x86, is_x86), "{exit} {fault}");
    let unavailable = keys(&stream.start()["unavailable"]);
    let expected: &[&str] = if is_x86 { &[IRQ] } else { &["access", "cow_faults", IRQ] };
    assert_eq!(Vec::from_iter(unavailable), expected);

    let delays = ["blkio_ns", "compact_ns", "reclaim_ns", "swapin_ns", "thrashing_ns", "wpcopy_ns"];
    assert_eq!(Vec::from_iter(keys(&exit["delays"])), delays);
}
