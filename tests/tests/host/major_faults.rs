//! Faults that wait for the disk under the target directory. Needs root.

use std::io::Write;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use tally_tests::{Agent, Cgroup, Record, root_or_skip, skip, workload};

#[test]
fn every_major_fault_is_an_event_whatever_the_period() {
    const PAGES: usize = 50;
    if !root_or_skip() {
        return;
    }
    let mut file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    file.write_all(&[1; PAGES * 4096]).and_then(|()| file.as_file().sync_all()).unwrap();
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).unwrap();
    let path = file.path().canonicalize().unwrap();
    let cgroup = Cgroup::new();
    let agent = Agent::watch(&cgroup, "--faults events");
    let usage = cgroup.run(workload("touch-file").arg(&path));
    let stream = agent.stop();
    if usage.major_faults < PAGES as u64 {
        return skip("the target directory is not on a disk");
    }

    let exit = stream.exit_of(usage.pid);
    assert_eq!(exit["major_faults"], usage.major_faults);
    assert!(exit.number("read_bytes") >= PAGES as u64 * 4096, "{exit}");
    let major = stream.of_type("fault").into_iter().filter(|fault| fault.has("major"));
    let in_file = major.filter(|fault| fault["mapping"] == path.to_str().unwrap());
    let found: Vec<_> =
        in_file.map(|fault| (fault.number("offset"), fault.number("weight"))).collect();
    assert_eq!(found.len(), PAGES, "{found:?}");
    assert!((0..PAGES as u64).all(|page| found.contains(&(page * 4096, 1))), "{found:?}");
}
