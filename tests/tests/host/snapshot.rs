//! `tally snapshot`, against sums taken from /proc by other means.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};
use tally_tests::{
    Guard, MIB, MILLISECOND, Record, assert_close, install_program, json_lines, shell, tally,
    tally_path, workload, workload_path,
};
use tempfile::TempDir;

fn started(command: &mut Command) -> Guard {
    let mut process = Guard::piped(command);
    process.read_line();
    process
}

fn snapshot(process: &Guard, options: &str) -> Vec<Value> {
    let mut command = tally();
    command.arg("snapshot").args(options.split_whitespace()).arg(process.pid().to_string());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    json_lines(&output.stdout)
}

fn smaps_sum(process: &Guard, keys: &[&str]) -> u64 {
    let smaps = fs::read_to_string(format!("/proc/{}/smaps", process.pid())).unwrap();
    let rows = smaps.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| keys.contains(&row[0])).map(|row| row[1].parse::<u64>().unwrap() * 1024).sum()
}

#[test]
fn smaps_figures_equal_sums_over_the_smaps_file() {
    let folder = TempDir::new().unwrap();
    let unshared = folder.path().join("workload");
    install_program(&unshared, &fs::read(workload_path()).unwrap());
    let process = started(Command::new(unshared).args(["hold", "48"]));
    process.pause();
    let sample = &snapshot(&process, "--mappings")[0];
    let (smaps, mappings) = (&sample["smaps"], sample["mappings"].as_array().unwrap());
    // Shares of a library's pages move as other programs, tally included, come and go.
    let has_libraries = mappings.iter().any(|mapping| mapping.text("mapping").contains(".so"));
    let drift = if has_libraries { 1.0 } else { 0.0 };
    for (field, keys, percent) in [
        ("rss_bytes", &["Rss:"][..], 0.0),
        ("swap_bytes", &["Swap:"], 0.0),
        ("vss_bytes", &["Size:"], 0.0),
        ("uss_bytes", &["Private_Clean:", "Private_Dirty:"], drift),
        // Every process shares the vDSO, and the kernel rounds each mapping's share down.
        ("pss_bytes", &["Pss:"], drift + 0.02),
    ] {
        let expected = smaps_sum(&process, keys);
        assert_close(field, smaps.number(field), expected, percent);
        assert_close(field, mappings.iter().map(|m| m.number(field)).sum(), expected, percent);
    }
    assert!(smaps.number("uss_bytes") > 48 * MIB);
    assert_eq!(sample["vsize_bytes"], process.status_bytes("VmSize"));
}

#[test]
fn odd_names_and_arguments_give_one_valid_line() {
    let folder = TempDir::new().unwrap();
    let program = fs::read(workload_path()).unwrap();
    for (name, comm) in
        [("a) R 1 (b\nc", "a) R 1 (b\nc"), ("abcdefghijklmné", "abcdefghijklmn\u{fffd}")]
    {
        let path = folder.path().join(name);
        install_program(&path, &program);
        let mut command = Command::new(&path);
        let process = started(command.arg0(OsStr::from_bytes(b"a\x80b\n\x1b")).args(["hold", "1"]));
        let [sample] = &snapshot(&process, "")[..] else { panic!("not one line") };
        assert_eq!((sample.text("comm"), sample.text("exe")), (comm, path.to_str().unwrap()));
        assert_eq!(sample.argv(), ["a\u{fffd}b\n\x1b", "hold", "1"]);
        assert_eq!(sample["ppid"], std::process::id());
        assert!(sample.is("sample") && sample["seq"] == 0 && !sample.has("id"));
    }
}

#[test]
fn secrets_are_masked_and_long_arguments_cut() {
    let process = started(shell("echo; read x").args(["--token", "t0ps3cret", "", "id-7"]));
    let tail = |options| snapshot(&process, options)[0].argv()[3..].join(" ");
    assert_eq!(tail("--redact id-[0-9]"), "--token ***  ***");
    assert_eq!(tail("--no-redact"), "--token t0ps3cret  id-7");
    assert!(!snapshot(&process, "--no-argv")[0].has("argv"));

    let process = started(shell("echo; read x").arg("\x01".repeat(100_000)));
    let lines = snapshot(&process, "--mappings");
    assert_eq!(lines[0]["argv_truncated"], true);
    let mappings: usize = lines.iter().map(|line| line["mappings"].as_array().unwrap().len()).sum();
    let maps = fs::read_to_string(format!("/proc/{}/maps", process.pid())).unwrap();
    assert_eq!(mappings, maps.lines().count());
    assert!(lines[0].has("mappings_continued") && !lines.last().unwrap().has("mappings_continued"));
}

#[test]
fn counters_leave_out_children() {
    let script = r#""$WORKLOAD" burn 300; head -c 9000000 /dev/zero >/dev/null; echo; read x"#;
    let process = started(&mut shell(script));
    process.pause();
    let sample = &snapshot(&process, "")[0];
    let schedstat = fs::read_to_string(format!("/proc/{}/schedstat", process.pid())).unwrap();
    assert_eq!(sample["cpu_ns"].to_string(), schedstat.split(' ').next().unwrap());
    assert_eq!(sample.number("user_ns") + sample.number("system_ns"), sample.number("cpu_ns"));
    assert_eq!(sample.number("write_chars"), 1);
    assert!(sample.number("wall_ns") > 300 * MILLISECOND, "{sample}");
}

#[test]
fn rusage_has_the_24_classic_fields_in_their_units() {
    let process = started(&mut workload("hold 16"));
    process.pause();
    let (sample, view) = (&snapshot(&process, "")[0], &snapshot(&process, "--rusage")[0]);
    let unkept = ["ixrss", "idrss", "isrss", "nswap", "msgsnd", "msgrcv", "nsignals", "cow"];
    let fields = view.as_object().unwrap();
    assert_eq!(fields.len(), 24 + ["type", "time", "host", "run_id", "seq", "pid"].len());
    assert!(
        fields.iter().all(|(name, value)| value.is_null() == unkept.contains(&&**name)),
        "{view}"
    );
    let in_units = [("maxrss", "VmHWM", 1024), ("vsize", "VmSize", 1), ("rss", "VmRSS", 4096)];
    let segments = [("tsize", "VmExe", 4096), ("dsize", "VmData", 4096), ("ssize", "VmStk", 4096)];
    for (field, key, unit) in in_units.into_iter().chain(segments) {
        assert_eq!(view.number(field) * unit, process.status_bytes(key), "{field}");
    }
    assert_eq!(view.number("utime"), sample.number("user_ns") / 1000);
    assert_eq!(view["nvcsw"].to_string(), process.status_field("voluntary_ctxt_switches"));
}

#[test]
fn a_missing_process_fails_after_the_others_are_printed() {
    let process = started(&mut workload("hold 1"));
    let output =
        tally().args(["snapshot", "4194305", &process.pid().to_string()]).output().unwrap();
    assert_eq!((output.status.code(), json_lines(&output.stdout).len()), (Some(1), 1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("pid 4194305: no such live process"));
}

#[test]
fn without_rights_the_private_fields_are_absent() {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    let copy = folder.path().join("tally");
    install_program(&copy, &fs::read(tally_path()).unwrap());
    let (mut command, process) = (Command::new(copy), started(&mut workload("hold 1")));
    let is_root = nix::unistd::geteuid().is_root();
    if is_root {
        command.uid(65534).gid(65534);
    }
    let pid = if is_root { process.pid() } else { 1 };
    let output = command.args(["snapshot", "--no-argv", &pid.to_string()]).output().unwrap();
    let sample = &json_lines(&output.stdout)[0];
    assert!(output.status.success() && sample.has("cpu_ns") && sample.has("rss_bytes"));
    assert_eq!(["smaps", "exe", "cwd", "read_bytes"].map(|field| sample.has(field)), [false; 4]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("run as root"));
}

#[test]
fn all_skips_the_smaps_of_a_large_process_and_naming_it_does_not() {
    let (small, large) = (started(&mut workload("hold 1")), started(&mut workload("hold 400")));
    let output = tally().args(["snapshot", "--all", "--no-argv"]).output().unwrap();
    let samples = json_lines(&output.stdout);
    let of = |pid: u32| samples.iter().find(|sample| sample["pid"] == pid);
    let marks = |sample: &Value| json!([sample.has("smaps"), sample.has("smaps_skipped")]);
    assert_eq!(marks(of(small.pid()).unwrap()), json!([true, false]));
    assert_eq!(marks(of(large.pid()).unwrap()), json!([false, true]));
    assert_eq!(marks(&snapshot(&large, "")[0]), json!([true, false]));
    assert!(output.status.success() && samples.iter().all(|sample| sample["comm"] != "kthreadd"));
}

#[test]
fn a_process_whose_main_thread_has_exited_is_whole() {
    let process = started(&mut workload("leader-exits-first 0"));
    let sample = &snapshot(&process, "--mappings")[0];
    assert_eq!(sample.argv()[1..], ["leader-exits-first", "0"]);
    assert_eq!(sample.text("exe"), workload_path().to_str().unwrap());
    assert!(sample["smaps"].number("pss_bytes") > 0 && sample.number("rss_bytes") > 0);
    assert!(sample["comm"] == "workload" && sample.has("cwd") && sample.has("mappings"));
}

#[test]
fn a_title_that_runs_into_the_environment_shows_none_of_it() {
    let process = started(workload("retitle --overrun").env_clear().env("HIDDEN", "value"));
    let cmdline = fs::read_to_string(format!("/proc/{}/cmdline", process.pid())).unwrap();
    assert!(cmdline.contains("HIDDEN=value"), "the kernel no longer reads on");
    let sample = &snapshot(&process, "")[0];
    assert_eq!(sample.argv(), [cmdline.split("HIDDEN").next().unwrap()]);
}
