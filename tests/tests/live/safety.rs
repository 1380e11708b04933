//! What default settings must never give away.

use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use tally_tests::{Agent, Cgroup, Record, Stream, shell, tally, workload};

const SECRET: &str = "zq9hunter";

fn mentions(stream: &Stream, text: &str) -> Vec<String> {
    stream
        .records
        .iter()
        .map(|record| record.to_string())
        .filter(|line| line.contains(text))
        .collect()
}

/// A process that has exactly this `argv`, and does nothing with it.
fn posing_as(argv: &[String]) -> Command {
    let mut command = workload("");
    command.arg0(&argv[0]).args(&argv[1..]).stderr(Stdio::null());
    command
}

#[test]
fn secrets_in_arguments_are_masked() {
    let secret_lines = [
        "app|--password=X",
        "app|--token|X",
        "env|PGPASSWORD=X|psql",
        "psql|postgres://u:X@h",
        "curl|-H|Authorization: Bearer X",
        "curl|-u|u:X",
        "mysql|-pX",
    ];
    let cgroup = Cgroup::new();
    let mut older = cgroup.spawn(shell("echo; read line").args(["app", "--token", SECRET]));
    older.read_line();
    let agent = Agent::watch(&cgroup, "");
    for line in secret_lines {
        let argv: Vec<_> = line.split('|').map(|word| word.replace('X', SECRET)).collect();
        cgroup.run(&mut posing_as(&argv));
        let quote =
            |word: &String| if word.contains(' ') { format!("'{word}'") } else { word.clone() };
        let script = argv.iter().map(quote).collect::<Vec<_>>().join(" ");
        cgroup.run(&mut shell(&format!("(exit); exit; {script}")));
        // So long a secret is cut, wherever the limit lies.
        let cut: Vec<_> =
            argv.iter().map(|word| word.replace(SECRET, &SECRET.repeat(3000))).collect();
        cgroup.run(&mut posing_as(&cut));
    }
    let harmless = [&["cc", "token.c"][..], &["mkdir", "-p", "dir"]].map(|argv| {
        let argv: Vec<_> = argv.iter().map(|word| word.to_string()).collect();
        (cgroup.run(&mut posing_as(&argv)).pid, argv)
    });
    older.wait();
    let stream = agent.stop();

    assert_eq!(stream.exits().iter().filter(|exit| exit.has("argv")).count(), 7 * 4 + 3);
    assert_eq!(mentions(&stream, &SECRET[..3]), [""; 0]);
    for (pid, argv) in harmless {
        assert_eq!(stream.exit_of(pid).argv(), argv);
    }
}

#[test]
fn masking_can_be_widened_turned_off_or_replaced_by_silence() {
    let cgroup = Cgroup::new();
    let agents =
        ["--redact pin[0-9]+", "--no-redact", "--no-argv"].map(|o| Agent::watch(&cgroup, o));
    let pid = cgroup.run(Command::new("true").args(["--token", SECRET, "pin1234"])).pid;
    let [wider, off, silent] = agents.map(Agent::stop);

    assert_eq!(wider.exit_of(pid).argv(), ["true", "--token", "***", "***"]);
    assert_eq!(off.exit_of(pid).argv(), ["true", "--token", SECRET, "pin1234"]);
    assert!(!silent.exit_of(pid).has("argv"));
}

#[test]
fn the_environment_is_never_recorded() {
    let cgroup = Cgroup::new();
    // The environment lies right after the arguments, and /proc/PID/cmdline runs on into it when
    // a program has overwritten the NUL between them.
    let start = |behaviour| {
        let mut process = cgroup.spawn(workload(behaviour).env_clear().env("COLOUR", SECRET));
        process.read_line();
        process
    };
    let older = ["hold 1", "retitle", "retitle --overrun"].map(start);
    let mut agent = Agent::watch(&cgroup, "--no-redact --sample-interval 100ms -v");
    let newer = ["hold 1", "retitle", "retitle --overrun"].map(start);
    for mut process in older.into_iter().chain(newer) {
        agent.wait_for_sample(process.pid());
        process.wait();
    }
    assert!(!agent.stderr().contains(SECRET));
    assert_eq!(mentions(&agent.stop(), SECRET), [""; 0]);
}

#[test]
fn output_is_private_and_never_written_through_a_symlink() {
    let (cgroup, directory) = (Cgroup::new(), tempfile::tempdir().unwrap());
    let path = |name: &str| directory.path().join(name);
    std::fs::write(path("precious"), "kept").unwrap();
    symlink(path("precious"), path("link")).unwrap();
    symlink(path("absent"), path("dangling")).unwrap();
    let scope = cgroup.path().to_str().unwrap();

    for (name, rest, refusal) in
        [("watch", &["--duration", "1ms", "--cgroup", scope][..], 1), ("run", &["--", "true"], 125)]
    {
        let write_to = |file| {
            let mut command = tally();
            command.args([name, "-o"]).arg(path(file)).args(rest);
            // SAFETY: the closure makes one system call and allocates nothing.
            unsafe { command.pre_exec(|| Ok(_ = libc::umask(0))) };
            command
        };
        assert!(write_to(name).output().unwrap().status.success());
        assert_eq!(path(name).metadata().unwrap().mode() & 0o777, 0o600);
        Stream::read(path(name));
        for link in ["link", "dangling"] {
            let output = write_to(link).output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(refusal), "{message}");
            assert!(message.contains(link) && message.contains("sym"), "{message}");
        }
    }
    assert_eq!(std::fs::read_to_string(path("precious")).unwrap(), "kept");
    assert!(!path("absent").exists());
}
