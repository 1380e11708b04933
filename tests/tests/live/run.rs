//! `tally run`: one process tree, from start to end.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use nix::sys::signal::{SigHandler, Signal, signal};
use tally_tests::{
    Cgroup, Guard, NOBODY, Record, Stream, public_directory, scaled, shell, tally, tally_path,
    workload, workload_path,
};
use tempfile::TempDir;

/// A place for runs, which leaves nothing behind.
struct Site {
    cgroup: Cgroup,
    directory: TempDir,
}

impl Site {
    fn new() -> Self {
        Self { cgroup: Cgroup::new(), directory: public_directory() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// `tally run -o records OPTIONS -- ARGV`.
    fn command(&self, options: &[&str], argv: &[&str]) -> Command {
        let _ = std::fs::remove_file(self.path("records"));
        let mut command = tally();
        command.args(["run", "-o", "records"]).args(options).arg("--").args(argv);
        self.cgroup.enclose(command.current_dir(&self.directory).env("WORKLOAD", workload_path()));
        command
    }

    fn script(&self, script: &str) -> Command {
        self.command(&[], &["sh", "-c", script])
    }

    fn records(&self) -> Stream {
        Stream::read(self.path("records"))
    }
}

fn texts(output: &Output) -> (String, String) {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned()).into()
}

#[test]
fn the_tree_and_nothing_else_is_recorded_and_summed_up() {
    let site = Site::new();
    let _stranger = site.cgroup.spawn(workload("spawn --seconds 300 -- sh -c").arg("sleep 0.05"));
    let script = r#"(exit 1); "$WORKLOAD" burn 100; exit 42"#;
    let output = site.script(script).output().unwrap();
    let (stdout, summary) = texts(&output);

    assert_eq!((output.status.code(), &*stdout), (Some(42), ""), "{summary}");
    let stream = site.records();
    // A child can leave its CPU for the last time after the parent that reaped it.
    let mut exits = stream.exits();
    exits.sort_by_key(|exit| exit.text("start_time"));
    let codes: Vec<_> = exits.iter().map(|exit| exit.number("exit_code")).collect();
    assert_eq!(codes, [42, 1, 0]);
    let root = exits[0];
    assert_eq!(root.argv(), ["sh", "-c", script]);
    assert!(!root.has("preexisting") && !root.has("forked"), "{root}");
    assert!(summary.contains("workload"), "{summary}");
}

#[test]
fn the_status_is_what_a_shell_would_give() {
    let site = Site::new();
    std::fs::write(site.path("not-executable"), "").unwrap();
    for (options, argv, status, cause) in [
        (&[][..], &["sh", "-c", "kill -KILL $$"][..], 128 + 9, ""),
        (&[], &["./not-executable"], 126, "not-executable"),
        (&[], &["no-such-program"], 127, "no-such-program"),
        (&["--user", "no-such-user"], &["touch", "ran"], 125, "no-such-user"),
    ] {
        let output = site.command(options, argv).output().unwrap();
        let (_, message) = texts(&output);
        assert_eq!(output.status.code(), Some(status), "{argv:?}: {message}");
        assert!(message.contains(cause), "{message}");
    }
    assert!(!site.path("ran").exists());
}

#[test]
fn signals_are_passed_on() {
    let site = Site::new();
    let all = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1];
    for &sent in &all[..scaled(all.len(), 1)] {
        let mut command = site.script(r#"exec "$WORKLOAD" catch-signal"#);
        // The tests may have been started in the background, with this signal ignored.
        // SAFETY: the closure makes one system call and installs no handler.
        unsafe { command.pre_exec(move || Ok(signal(sent, SigHandler::SigDfl).map(drop)?)) };
        let mut run = Guard::piped(command.stderr(Stdio::null()));
        let pid = run.read_json().pid();
        run.signal(sent);
        assert_eq!(run.wait().status.code(), Some(sent as i32), "{sent}");
        assert_eq!(site.records().exit_of(pid)["exit_code"], sent as i32);
    }
}

#[test]
fn a_signal_from_the_command_is_not_sent_back_to_it() {
    let output = Site::new().script("kill -USR1 $PPID; sleep 0.3").output().unwrap();
    assert_eq!(output.status.code(), Some(0), "{}", texts(&output).1);
}

#[test]
fn daemons_are_recorded_and_those_still_running_are_named() {
    let site = Site::new();
    let script = r#"
        (setsid sh -c 'sleep 0.1; exit 9' &) | cat
        daemon=$(setsid sh -c 'echo $$; exec sleep 600 >&- 2>&-' &)
        until grep -q '(sleep) S' /proc/$daemon/stat; do sleep 0.01; done
        echo $daemon"#;
    let output = site.script(script).output().unwrap();
    let (daemon, summary) = texts(&output);

    assert!(output.status.success(), "{summary}");
    let stream = site.records();
    assert!(stream.exits().iter().any(|exit| exit["exit_code"] == 9));
    let names_it = |line: &str| line.contains(daemon.trim()) && line.contains("sleep");
    assert!(summary.lines().any(names_it), "{daemon} is not in {summary}");
    let daemon = daemon.trim().parse().unwrap();
    assert_eq!(stream.of_pid("sample", daemon).last().unwrap().argv(), ["sleep", "600"]);
    assert!(PathBuf::from(format!("/proc/{daemon}")).exists(), "the daemon was killed");
}

#[test]
fn the_command_cannot_tell_that_it_is_measured() {
    let site = Site::new();
    let script = r#"
        cat; echo to stderr >&2
        readlink /proc/$$/fd/0; ls /proc/self/fd; cat /proc/self/cgroup /proc/self/limits
        grep -E '^(Sig[BI]|Cap|NoNew|Umask|Uid|Gid|Groups|Cpus_allowed)' /proc/self/status
        env | sort"#;
    std::fs::write(site.path("input"), "to stdin\n").unwrap();
    let mut bare = shell(script);
    site.cgroup.enclose(bare.current_dir(&site.directory));
    let [bare, measured] = [bare, site.script(script)].map(|mut command| {
        // As under nohup.
        // SAFETY: the closure makes one system call and installs no handler.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGHUP, SigHandler::SigIgn).map(drop)?)) };
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        texts(&command.stdin(std::fs::File::open(site.path("input")).unwrap()).output().unwrap())
    });
    assert!(bare.0.starts_with("to stdin\n"));
    assert_eq!(measured.0, bare.0);
    assert!(measured.1.starts_with("to stderr\n"), "{}", measured.1);
}

#[test]
fn under_sudo_the_command_and_the_file_belong_to_the_invoking_user() {
    let site = Site::new();
    let script = ["sh", "-c", "grep -E '^(Uid|Gid|Groups|CapEff)' /proc/self/status"];
    for (sudo, options, id) in [
        (true, &[][..], NOBODY),
        (true, &["--user", "root"], 0),
        (false, &["--user", "nobody"], NOBODY),
    ] {
        let mut command = site.command(options, &script);
        if sudo {
            command.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534"), ("SUDO_USER", "nobody")]);
        }
        let (status, summary) = texts(&command.output().unwrap());
        let lines: Vec<Vec<_>> =
            status.lines().map(|line| line.split_whitespace().skip(1).collect()).collect();
        let [uids, gids, groups, capabilities] = &lines[..] else { panic!("{status}{summary}") };
        assert!(uids.iter().chain(gids).all(|found| *found == id.to_string()), "{status}");
        if id != 0 {
            assert!(!groups.contains(&"0") && capabilities == &["0000000000000000"], "{status}");
        }
        let file = site.path("records").metadata().unwrap();
        assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (id, id, 0o600));
        assert!(site.records().exits().iter().all(|exit| exit["uid"] == id));
    }
}

#[test]
fn under_sudo_the_file_goes_only_where_the_invoking_user_may_write() {
    let site = Site::new();
    std::fs::write(site.path("roots"), "kept").unwrap();
    let mut command = tally();
    command.args(["run", "-o"]).arg(site.path("roots")).args(["--", "true"]);
    let output = command.envs([("SUDO_UID", "65534"), ("SUDO_GID", "65534")]).output().unwrap();

    assert_eq!(output.status.code(), Some(125), "{}", texts(&output).1);
    assert_eq!(site.path("roots").metadata().unwrap().uid(), 0);
    assert_eq!(std::fs::read_to_string(site.path("roots")).unwrap(), "kept");
}

#[test]
fn records_can_go_to_a_descriptor_that_the_shell_opened() {
    let site = Site::new();
    for redirection in ["-o - -- true", "-o /dev/fd/7 -- true 7>&1"] {
        let mut command = shell(&format!(r#""$0" run {redirection}"#));
        let output = command.arg(tally_path()).current_dir(&site.directory).output().unwrap();
        assert_eq!(Stream::parse(&output.stdout).exits()[0].argv(), ["true"]);
    }
    assert_eq!(site.directory.path().read_dir().unwrap().count(), 0);
}
