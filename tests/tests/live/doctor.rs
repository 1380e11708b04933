//! `tally doctor` as root.

use tally_tests::tally;

#[test]
fn doctor_passes_on_a_host_where_the_probes_work() {
    let output = tally().arg("doctor").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout).to_lowercase();
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    for check in ["privileges", "btf", "lockdown", "cgroup", "delay accounting", "wait4"] {
        assert!(report.contains(check), "nothing on {check} in {report}");
    }
}
