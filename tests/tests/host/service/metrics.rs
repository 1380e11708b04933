//! `--metrics`, judged by promtool.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use tally_tests::{Agent, Cgroup, Record, assert_close};

use super::{Scene, provided, stdout_of};

fn get(port: u16, path: &str) -> String {
    let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(connection, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    connection.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn metrics_count_what_filters_leave_out_and_pass_promtool() {
    let Some(promtool) = provided("TALLY_PROMTOOL") else { return };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let cgroup = Cgroup::slice();
    let options =
        format!("--metrics {port} --failed --faults events --fault-period 7 --max-rate 9");
    let mut agent = Agent::watch(&cgroup, &format!("{options} --rollup-interval 100ms"));
    let _idle: Vec<_> = (0..40).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    let scene = Scene::play(&cgroup);
    let mut exits = 0;
    agent.wait_for("every exit", |record| {
        exits +=
            if record.is("rollup") { record.number("count") } else { record.is("exit").into() };
        exits == 6
    });

    let response = get(port, "/metrics");
    let (_, page) = response.split_once("\r\n\r\n").unwrap();
    let value = |series: &str| -> f64 {
        let found = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        found.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    };
    let of_unit = |name: &str| value(&format!(r#"tally_{name}_total{{unit="build.service"}}"#));
    assert_eq!((of_unit("exits"), of_unit("exited_failures")), (5.0, 2.0));
    assert!(of_unit("exited_minor_faults") > 20_000.0);
    assert!(value(r#"tally_lost_total{stage="rate",what="fault"}"#) > 0.0);
    assert!(
        value("tally_rolled_up_exits_total") >= 4.0 && value("process_cpu_seconds_total") > 0.0
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, page).unwrap();
    stdout_of(Command::new(promtool).args(["check", "metrics"]).stdin(file.reopen().unwrap()));
    assert!(get(port, "/").starts_with("HTTP/1.0 404"));
    let listening = std::fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(
        listening.contains(&format!("0100007F:{port:04X} 00000000:0000 0A")),
        "not on loopback"
    );

    let stream = agent.stop();
    let in_unit = stream.records.iter().filter(|record| record["cgroup"] == scene.unit.name());
    let cpu_ns = in_unit.filter(|record| !record.is("sample")).filter_map(|r| r["cpu_ns"].as_u64());
    assert_close("CPU", (of_unit("exited_cpu_seconds") * 1e9) as u64, cpu_ns.sum(), 0.001);
}
