//! `--config`, and what else is made from the definition of the flags.

use std::fs;

use tally_tests::{Agent, Cgroup, Record, root_or_skip, shell, tally, watch};
use tempfile::NamedTempFile;

use super::stdout_of;

fn config(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn a_mistake_is_a_usage_error_that_names_its_line() {
    for (text, complaint) in [
        ("failed = true\n\nmin-cp = '1s'", "line 3: min-cp: unknown key; did you mean min-cpu?"),
        ("# note\r\nmin-cpu = 'soon'", "line 2: min-cpu: invalid value 'soon'"),
        ("\nmatch = ['a', '(']", "line 2: match: invalid value '('"),
        ("failed = 'yes'", "line 1: failed: expected true or false"),
        ("format = ['json']", "line 1: format: expected a string or an integer"),
        ("max-rate = 1\nmax_rate = 2", "line 2: max_rate: the argument '--max-rate <N>' cannot"),
        ("\n\n\nduration = 1s", "line 4: "),
        ("[watch]\nfailed = true", "line 1: watch: unknown key"),
        ("config = 'other'", "line 1: config: unknown key"),
    ] {
        let file = config(text);
        // Were the file accepted, this would still trace nothing.
        let mut command = tally();
        command.args(["watch", "--cgroup", "/nonexistent", "--config"]).arg(file.path());
        let output = command.output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(&format!("{}, {complaint}", file.path().display())), "{message}");
        assert_eq!(output.status.code(), Some(2));
    }
}

#[test]
fn keys_act_as_flags_and_flags_win() {
    if !root_or_skip() {
        return;
    }
    let template = stdout_of(tally().args(["generate", "config"]));
    // Every default in the template is valid as it stands.
    let is_default = |line: &&str| {
        line.split_once(" = ").is_some_and(|(_, value)| {
            value != value.to_uppercase() || value.contains(char::is_numeric)
        })
    };
    let defaults: Vec<_> = template.lines().filter(is_default).map(|line| &line[1..]).collect();
    assert!(defaults.contains(&r#"rotate-size = "128MiB""#));
    let ours = "host_name = 'file'\r\nignore = ['exit 1', 'exit 2']\r\nuid = [0]\r\nmode = 0o640";
    let file = config(&format!("\u{feff}{}\r\n{ours}", defaults.join("\r\n")));

    let cgroup = Cgroup::new();
    let agents = ["", "--host-name flag --ignore exit.3"]
        .map(|options| Agent::start(watch(&cgroup, options).arg("--config").arg(file.path())));
    (1..=3).for_each(|code| _ = cgroup.run(&mut shell(&format!("exit {code}"))));
    for (agent, (host, codes)) in agents.into_iter().zip([("file", &[3][..]), ("flag", &[1, 2])]) {
        let stream = agent.stop();
        let written: Vec<_> = stream.exits().iter().map(|exit| exit.number("exit_code")).collect();
        assert_eq!((stream.start().text("host"), &written[..]), (host, codes));
    }
}

#[test]
fn bash_completes_flags() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(tally watch --rollup) COMP_CWORD=2
        _tally tally --rollup watch; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    assert_eq!(
        stdout_of(bash.args(["-c", script]).arg(tally().get_program())),
        "--rollup-interval\n"
    );
}
