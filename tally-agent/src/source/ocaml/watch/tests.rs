//! Which of the files that a process may have left is credited to it.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;
use nix::unistd::{geteuid, mkfifo};
use tempfile::TempDir;

use super::*;
use crate::event::Exit;
use crate::source::ocaml::gc::Clock;
use crate::source::ocaml::ring::writer::{COUNTER, LIFECYCLE, Writer};

const PID: u32 = 7;
const SECOND: u64 = 1_000_000_000;
/// The process lived from here for ten seconds, on the monotonic clock.
const START_NS: u64 = 100 * SECOND;
const END_NS: u64 = START_NS + 10 * SECOND;

impl Consumer for Vec<Record> {
    fn accept(&mut self, record: &Record) {
        self.push(record.clone());
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

struct Scene {
    directory: TempDir,
    path: PathBuf,
    uid: u32,
}

impl Scene {
    /// A directory with the process's own ring.
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(format!("{PID}.events"));
        let scene = Self { directory, path, uid: geteuid().as_raw() };
        scene.write(PID, START_NS + 1, END_NS - 1);
        scene
    }

    fn write(&self, pid: u32, first_ns: u64, last_ns: u64) {
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&self.path);
        let mut writer = Writer::to(file.unwrap(), 1, 64);
        writer.time_ns = first_ns;
        writer.event(0, LIFECYCLE, 0, &[pid.into()]);
        writer.time_ns = last_ns;
        writer.event(0, COUNTER, 5, &[4096]);
    }

    fn move_aside(&self) -> PathBuf {
        let aside = self.directory.path().join("aside");
        fs::rename(&self.path, &aside).unwrap();
        aside
    }

    /// The records that come of `count` exits.
    fn exits(&self, count: usize, scratch: Option<PathBuf>, grace: Duration) -> Vec<Record> {
        let mut exit = Exit::default();
        (exit.identity.pid, exit.identity.uid) = (PID, Some(self.uid));
        exit.identity.cwd = self.directory.path().to_str().map(Into::into);
        exit.identity.start_time = Some(Clock::default().wall_time(START_NS));
        let exit = Record { time: Clock::default().wall_time(END_NS), body: Body::Exit(exit) };
        let settings =
            Settings { directories: Vec::new(), scratch, interval: Duration::MAX, grace };
        let mut records = Vec::new();
        let mut watch = WithGc::new(&mut records, Some(settings));
        watch.flush().unwrap();
        (0..count).for_each(|_| watch.accept(&exit));
        watch.finish().unwrap();
        records
    }

    fn credits(&self, count: usize, scratch: Option<PathBuf>) -> Vec<Option<u64>> {
        let allocated = |record| match record {
            Record { body: Body::Exit(exit), .. } => exit.gc?.minor_allocated_bytes,
            other => panic!("{other:?}"),
        };
        self.exits(count, scratch, Duration::from_secs(600)).into_iter().map(allocated).collect()
    }
}

#[test]
fn its_own_file_is_credited_once_and_deleted_only_from_the_scratch_directory() {
    let scene = Scene::new();
    assert_eq!(scene.credits(2, None), [Some(4096), None]);
    assert!(scene.path.exists());
    assert_eq!(scene.credits(1, Some(scene.directory.path().into())), [Some(4096)]);
    assert!(!scene.path.exists());
}

#[test]
fn no_other_file_is_credited_or_deleted() {
    type Change = fn(&mut Scene);
    let changes: [(&str, Change); 9] = [
        ("an earlier owner's", |scene| scene.write(PID, START_NS - 1_000_000, END_NS - 1)),
        ("a later owner's", |scene| scene.write(PID, START_NS + 1, END_NS + 1_000_000)),
        ("another namespace's", |scene| scene.write(PID, START_NS + 1, START_NS + SECOND)),
        ("another pid's", |scene| scene.write(PID + 1, START_NS + 1, END_NS - 1)),
        ("another user's", |scene| scene.uid += 1),
        ("a symbolic link", |scene| symlink(scene.move_aside(), &scene.path).unwrap()),
        ("a hard link", |scene| fs::hard_link(scene.move_aside(), &scene.path).unwrap()),
        ("no ring", |scene| fs::write(&scene.path, [0xff; 4096]).unwrap()),
        ("a FIFO", |scene| {
            scene.move_aside();
            mkfifo(&scene.path, Mode::S_IRWXU).unwrap();
        }),
    ];
    for (what, change) in changes {
        let mut scene = Scene::new();
        change(&mut scene);
        assert_eq!(scene.credits(1, Some(scene.directory.path().into())), [None], "{what}");
        assert!(scene.path.exists(), "{what}");
    }
}

#[test]
fn an_exit_that_gets_no_answer_is_written_and_its_figures_counted_as_lost() {
    let records = Scene::new().exits(MAX_WAITING + 3, None, Duration::ZERO);
    let (loss, exits) = records.split_last().unwrap();
    assert_eq!(exits.len(), MAX_WAITING + 3);
    assert_eq!(loss.body, Body::Loss(Loss::of("ocaml", "gc", exits.len() as u64).unwrap()));
}
