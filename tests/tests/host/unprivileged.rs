//! What a user without root is told.

use tally_tests::{public_directory, tally_as_nobody};

#[test]
fn without_root_one_sentence_says_what_to_do() {
    let directory = public_directory();
    let own_pid = std::process::id().to_string();
    for (arguments, status) in [
        (&["watch", "--duration", "1s", "--pid", &own_pid][..], 1),
        (&["run", "--", "echo", "it ran"], 125),
    ] {
        let output = tally_as_nobody(&directory).args(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{message}");
        assert!(message.lines().count() == 1 && message.contains("sudo"), "{message}");
        assert!(output.stdout.is_empty());
    }
}

#[test]
fn without_root_doctor_fails_and_still_checks_the_rest() {
    let directory = public_directory();
    let output = tally_as_nobody(&directory).arg("doctor").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1), "{report}");
    assert!(report.contains("sudo") && report.contains("BTF"), "{report}");
}
