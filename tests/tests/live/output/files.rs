//! Files that are renamed, truncated, deleted, left torn, planted, or on a full disk.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown, lchown, symlink};
use std::path::Path;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use tally_tests::{
    Cgroup, FileAgent, NOBODY, Record, Stream, json_lines, public_directory, scaled, wait_until,
    watch, workload,
};
use tempfile::tempdir;

/// The files of one run, oldest first, each of which must open with `start`.
fn joined(files: &[Vec<u8>]) -> Stream {
    for (index, file) in files.iter().enumerate() {
        let first = &json_lines(file)[0];
        assert!(first.is("start") && first.has("continued") == (index > 0), "{first}");
    }
    Stream::parse(&files.concat())
}

#[test]
fn a_rename_and_sighup_amid_a_storm_lose_nothing() {
    let (cgroup, directory) = (Cgroup::new(), tempdir().unwrap());
    // As in a user's home: root needs a capability to create files here.
    chown(&directory, Some(NOBODY), None).unwrap();
    let path = |name: &str| directory.path().join(name);
    let agent = FileAgent::watch(&cgroup, &path("log"), "--group 4242");
    let count = scaled(1000, 20);
    let mut storm = cgroup.spawn(&mut workload(&format!("spawn --count {count}")));
    for old in ["first", "second"] {
        agent.witness(&cgroup);
        fs::rename(path("log"), path(old)).unwrap();
        agent.process.signal(Signal::SIGHUP);
        agent.wait_for(r#""continued":true"#);
    }
    agent.process.signal(Signal::SIGHUP);
    storm.wait();
    agent.stop();

    let stream = joined(&["first", "second", "log"].map(|name| fs::read(path(name)).unwrap()));
    assert_eq!((stream.exits().len(), stream.of_type("start").len()), (count + 3, 3));
    let status = path("log").metadata().unwrap();
    assert_eq!((status.mode() & 0o777, status.gid()), (0o640, 4242));
}

#[test]
fn rotation_by_size_needs_no_other_program() {
    let (cgroup, directory) = (Cgroup::new(), tempdir().unwrap());
    let path = |name: &str| directory.path().join(name);
    let agent = FileAgent::watch(&cgroup, &path("log"), "--rotate-size 32KiB --mode 0604");
    cgroup.run(workload("spawn --count 25 -- true").arg("x".repeat(3000)));
    agent.stop();

    let names = (1..8).rev().map(|age| format!("log.{age}")).chain(["log".into()]);
    let files: Vec<_> = names.filter_map(|name| fs::read(path(&name)).ok()).collect();
    assert!(files.len() > 2 && files.iter().all(|file| file.len() <= 32 << 10));
    assert_eq!(joined(&files).exits().len(), 26);
    assert_eq!(path("log").metadata().unwrap().mode() & 0o777, 0o604);
}

#[test]
fn a_truncated_deleted_or_replaced_file_begins_again_with_start() {
    let (cgroup, directory) = (Cgroup::new(), tempdir().unwrap());
    let paths =
        ["named", "redirected", "deleted", "replaced"].map(|name| directory.path().join(name));
    let agents = [
        FileAgent::watch(&cgroup, &paths[0], ""),
        FileAgent::start(watch(&cgroup, "").stdout(File::create(&paths[1]).unwrap()), &paths[1]),
        FileAgent::watch(&cgroup, &paths[2], ""),
        FileAgent::watch(&cgroup, &paths[3], ""),
    ];
    let copies = paths.each_ref().map(|path| fs::read(path).unwrap());
    paths[..2].iter().for_each(|path| _ = File::create(path).unwrap());
    fs::remove_file(&paths[2]).unwrap();
    fs::rename(&paths[3], directory.path().join("old")).unwrap();
    File::create(&paths[3]).unwrap();
    agents[2].witness(&cgroup);
    for ((agent, path), copy) in agents.into_iter().zip(paths).zip(copies) {
        agent.stop();
        assert_eq!(joined(&[copy, fs::read(path).unwrap()]).exits().len(), 1);
    }
}

#[test]
fn a_torn_line_is_not_glued_to_the_next_run() {
    let (cgroup, directory) = (Cgroup::new(), tempdir().unwrap());
    let path = directory.path().join("log");
    let torn = "{\"whole\":1}\n{\"type\":\"ex";
    fs::write(&path, torn).unwrap();
    FileAgent::watch(&cgroup, &path, "").stop();
    let text = fs::read_to_string(&path).unwrap();
    Stream::parse(text.strip_prefix(&format!("{torn}\n")).unwrap().as_bytes());
}

#[test]
fn a_full_disk_gets_only_whole_lines_and_everything_once_there_is_space() {
    let (cgroup, directory) = (Cgroup::new(), tempdir().unwrap());
    // The mount is seen by this thread and its children alone, and goes when they do.
    std::thread::scope(|scope| _ = scope.spawn(|| fill_and_free(&cgroup, directory.path())));
}

fn fill_and_free(cgroup: &Cgroup, disk: &Path) {
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .unwrap();
    mount(Some("tmpfs"), disk, Some("tmpfs"), MsFlags::empty(), Some("size=256k")).unwrap();
    let (path, complaints) = (disk.join("log"), tempfile::NamedTempFile::new().unwrap());
    let mut command = watch(cgroup, "-o");
    let agent = FileAgent::start(command.arg(&path).stderr(complaints.reopen().unwrap()), &path);
    File::create(disk.join("ballast")).unwrap().write_all(&[1; 256 << 10]).unwrap_err();

    cgroup.run(&mut workload("spawn --count 20"));
    wait_until("the agent complains", || {
        fs::read_to_string(&complaints).unwrap().contains("No space left")
    });
    assert!(json_lines(&fs::read(&path).unwrap()).len() < 21);
    fs::remove_file(disk.join("ballast")).unwrap();
    agent.witness(cgroup);
    agent.stop();
    assert_eq!(Stream::read(&path).exits().len(), 22);
}

#[test]
fn what_another_user_planted_is_refused() {
    let (cgroup, public, private) = (Cgroup::new(), public_directory(), tempdir().unwrap());
    let path = |name: &str| public.path().join(name);
    fs::write(private.path().join("precious"), "").unwrap();
    fs::hard_link(private.path().join("precious"), path("hard")).unwrap();
    fs::write(path("trap"), "").unwrap();
    nix::unistd::mkfifo(&path("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    ["theirs", "ours"].iter().for_each(|name| symlink(&private, path(name)).unwrap());
    for name in ["trap", "fifo", "theirs"] {
        lchown(path(name), Some(NOBODY), None).unwrap();
    }
    let write_to = |name| watch(&cgroup, "--duration 1ms -o").arg(path(name)).output().unwrap();
    for (name, why) in [
        ("hard", "hard links"),
        ("trap", "another user"),
        ("fifo", "another user"),
        ("theirs/log", "symbolic link"),
    ] {
        let refusal = write_to(name);
        assert_eq!(refusal.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&refusal.stderr).contains(why), "{refusal:?}");
    }
    let mut under_sudo = watch(&cgroup, "--duration 1ms -o");
    assert!(
        under_sudo
            .arg(path("trap"))
            .env("SUDO_UID", NOBODY.to_string())
            .status()
            .unwrap()
            .success()
    );
    assert!(write_to("ours/precious").status.success());
    assert!(write_to("ours/log").status.success());
    Stream::read(private.path().join("log"));
}
