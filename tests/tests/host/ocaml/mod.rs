//! Real OCaml programs, with OCaml's own figures as the oracle.

mod agent;
mod gc;
mod heap;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tally_tests::{Guard, Record, skip};
use tempfile::TempDir;

const CHURN: Source = ("churn.ml", include_str!("../../../ocaml/churn.ml"));
const CONSUMER: Source = ("consumer.ml", include_str!("../../../ocaml/consumer.ml"));
const HOARD: Source = ("hoard.ml", include_str!("../../../ocaml/hoard.ml"));

/// A file's name and text.
type Source<'a> = (&'a str, &'a str);

/// A compiled program, in a directory that also takes its rings.
struct Program(TempDir);

impl Program {
    /// `None`, after saying that the test is skipped, on a machine without OCaml.
    fn build(sources: &[Source]) -> Option<Self> {
        let Some(prefix) = std::env::var_os("TALLY_OCAML").map(PathBuf::from) else {
            skip("TALLY_OCAML does not name the prefix of an OCaml 5.3");
            return None;
        };
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o1777)).unwrap();
        for (name, text) in sources {
            fs::write(directory.path().join(name), text).unwrap();
        }
        let path = format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap());
        let mut compiler = Command::new(prefix.join("bin/ocamlopt"));
        compiler.env("PATH", path).env("OCAMLLIB", prefix.join("lib/ocaml"));
        compiler.args("-I +unix unix.cmxa -I +runtime_events runtime_events.cmxa".split(' '));
        // Other builds of OCaml export the runtime's symbols unasked.
        compiler.args(["-ccopt", "-Wl,-E"]);
        compiler.args(sources.iter().map(|(name, _)| name)).args(["-o", "program"]);
        stdout(compiler.current_dir(&directory));
        Some(Self(directory))
    }

    fn directory(&self) -> &Path {
        self.0.path()
    }

    fn path(&self) -> PathBuf {
        self.directory().join("program")
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.path());
        command.args(arguments.split_whitespace()).current_dir(self.directory());
        command
    }

    /// The program with its ring turned on.
    fn logging(&self, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.env("OCAML_RUNTIME_EVENTS_START", "1");
        command
    }

    /// Runs it to the end, and returns what it printed and the ring that it left.
    fn record(&self, arguments: &str, parameters: &str) -> (Value, PathBuf) {
        let mut command = self.logging(arguments);
        let stat = json(command.env(PRESERVE, "1").env("OCAMLRUNPARAM", parameters));
        let ring = self.ring_of(stat.pid());
        (stat, ring)
    }

    fn ring_of(&self, pid: u32) -> PathBuf {
        self.directory().join(format!("{pid}.events"))
    }
}

const PRESERVE: &str = "OCAML_RUNTIME_EVENTS_PRESERVE";

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn json(command: &mut Command) -> Value {
    serde_json::from_str(&stdout(command)).unwrap()
}

fn has_open(process: &Guard, path: &Path) -> bool {
    let mut files = fs::read_dir(format!("/proc/{}/fd", process.pid())).unwrap().flatten();
    files.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == path))
}

/// The one line with which a command fails.
#[track_caller]
fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

/// Compares figures with what `churn` printed from `Gc.quick_stat`.
#[track_caller]
fn assert_agrees(gc: &Value, stat: &Value) {
    for count in ["minor_collections", "major_collections"] {
        assert_eq!(gc.number(count), stat.number(count), "{count}: {gc} and {stat}");
    }
    assert_eq!(gc.number("minor_allocated_bytes"), 8 * stat.number("minor_words"), "{gc} {stat}");
    assert_eq!(gc.number("promoted_bytes"), 8 * stat.number("promoted_words"), "{gc} {stat}");
    assert!(!gc.has("partial"), "{gc}");
}
