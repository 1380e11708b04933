//! Finds the programs that tests run.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The user and group id of an account without privileges.
pub const NOBODY: u32 = 65534;

/// `TALLY_BIN`, or else the `tally` in this test's own target directory.
pub fn tally_path() -> PathBuf {
    let path = std::env::var_os("TALLY_BIN").map_or_else(|| built("tally"), PathBuf::from);
    path.canonicalize().unwrap_or_else(|error| {
        panic!("{}: {error}; run `cargo build`, or set TALLY_BIN", path.display())
    })
}

/// The `workload` in this test's own target directory, or else the one beside `tally`.
pub fn workload_path() -> PathBuf {
    let path = built("workload");
    if path.exists() { path } else { tally_path().with_file_name("workload") }
}

fn built(name: &str) -> PathBuf {
    let mut directory = std::env::current_exe().expect("find this program");
    directory.pop();
    if directory.ends_with("deps") {
        directory.pop();
    }
    directory.join(name)
}

/// The binary under test, unaware of any sudo that the tests themselves run under.
pub fn tally() -> Command {
    let mut command = Command::new(tally_path());
    command.env_remove("SUDO_UID").env_remove("SUDO_GID").env_remove("SUDO_USER");
    command
}

/// `workload` with these space-separated arguments; `workload --help` lists the behaviours.
pub fn workload(arguments: &str) -> Command {
    let mut command = Command::new(workload_path());
    command.args(arguments.split_whitespace());
    command
}

/// `sh -c SCRIPT`, where `$WORKLOAD` is the path of `workload`.
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).env("WORKLOAD", workload_path());
    command
}

/// Writes an executable file. Another process does the writing: if this one held the file open
/// while a parallel test forked, running it would fail with ETXTBSY.
pub fn install_program(path: &Path, contents: &[u8]) {
    let mut writer = shell(r#"cat > "$0" && chmod 755 "$0""#);
    let mut writer = writer.arg(path).stdin(Stdio::piped()).spawn().expect("start sh");
    writer.stdin.as_mut().unwrap().write_all(contents).expect("write the program");
    assert!(writer.wait().unwrap().success(), "cannot write {}", path.display());
}

/// A scratch directory that every user may write to.
pub fn public_directory() -> TempDir {
    let directory = TempDir::new().expect("make a directory");
    std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o777)).unwrap();
    directory
}

/// The binary under test, run without privileges from a copy in a [`public_directory`], since the
/// original may lie in root's home.
pub fn tally_as_nobody(directory: &TempDir) -> Command {
    let copy = directory.path().join("tally");
    if !copy.exists() {
        install_program(&copy, &std::fs::read(tally_path()).unwrap());
    }
    let mut command = Command::new(copy);
    if nix::unistd::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
