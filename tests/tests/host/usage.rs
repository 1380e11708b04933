//! The command line itself.

use tally_tests::tally;

#[test]
fn a_usage_error_exits_2_and_leaves_stdout_empty() {
    let output = tally().arg("--no-such-option").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains("--no-such-option"));
}
