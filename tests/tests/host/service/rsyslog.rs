//! The packaged settings for rsyslog and logrotate, run by the real programs.

use std::fs;
use std::process::Command;

use tally_tests::{Cgroup, FileAgent, Guard, Record, json_lines, turn, wait_until, workload};

use super::{packaged, provided, stdout_of};

#[test]
fn rsyslog_gets_every_line_once_through_logrotate() {
    let Some(sbin) = provided("TALLY_SBIN") else { return };
    let (_turn, cgroup, directory) = (turn(), Cgroup::new(), tempfile::tempdir().unwrap());
    let path = |name: &str| directory.path().join(name);
    fs::create_dir(path("tally")).unwrap();
    let agent = FileAgent::watch(&cgroup, &path("tally/tally.jsonl"), "--rotate-size 0");

    let hangup = format!("kill -HUP {}", agent.process.pid());
    for name in ["rsyslog.conf", "logrotate.conf"] {
        let text = fs::read_to_string(packaged("shippers").join(name))
            .unwrap()
            .replace("/var/log", directory.path().to_str().unwrap())
            .replace("global(", &format!("global(workDirectory={:?} ", directory.path()))
            .replace("systemctl kill --signal=HUP tally.service", &hangup);
        fs::write(path(name), text).unwrap();
    }
    let mut rsyslogd = Command::new(sbin.join("rsyslogd"));
    let _rsyslogd = Guard::spawn(rsyslogd.args(["-n", "-iNONE", "-f"]).arg(path("rsyslog.conf")));
    let received = || fs::read_to_string(path("tally-received.jsonl")).unwrap_or_default();
    let ends_with = |text: &str| received().lines().last().is_some_and(|line| line.contains(text));
    wait_until("rsyslog follows the file", || ends_with(r#""start""#));

    let mut storm = cgroup.spawn(&mut workload("spawn --seconds 3"));
    let mut rotations = 0;
    while storm.is_running() || rotations < 2 {
        cgroup.run(Command::new("true").arg("\u{1}".repeat(50_000)));
        std::thread::sleep(std::time::Duration::from_millis(250));
        let mut logrotate = Command::new(sbin.join("logrotate"));
        stdout_of(logrotate.arg("-fs").args([path("state"), path("logrotate.conf")]));
        agent.wait_for(r#""continued":true"#);
        rotations += 1;
    }
    let stormed = storm.read_json().number("processes");
    agent.stop();
    wait_until("rsyslog has `stop`", || ends_with("exits_seen") && received().ends_with('\n'));

    // rsyslog spaces its JSON out, so its lines may be longer than ours.
    let text = received();
    let records = text.lines().map(|line| serde_json::from_str(line).unwrap());
    let mut records: Vec<serde_json::Value> = records.collect();
    records.sort_by_key(|record| record.number("seq"));
    let stop = json_lines(&fs::read(path("tally/tally.jsonl")).unwrap()).pop().unwrap();
    println!("{} lines, {rotations} rotations", records.len());
    assert!(stormed > 0 && stop.number("exits_written") == stormed + 1 + rotations);
    assert_eq!(records.len() as u64, stop.number("seq") + 1);
    assert!(records.iter().zip(0..).all(|(record, seq)| record.number("seq") == seq));
}
