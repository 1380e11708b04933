//! The packaged table and queries, run by ClickHouse's own engine on real records.

use std::process::Command;

use serde_json::{Value, json};
use tally_tests::{Agent, Cgroup, Record, assert_close};

use super::{POD, Scene, packaged, provided, stdout_of};

/// Inserts the records twice, as a shipper might, and prints each query's rows.
const SCRIPT: &str = "if True:
    import json, pathlib, sys
    from chdb.session import Session
    queries = {path.stem: path.read_text() for path in pathlib.Path(sys.argv[1]).glob('*.sql')}
    session = Session()
    session.query(queries.pop('table'))
    for _ in range(2):
        session.query(f'''INSERT INTO tally FROM INFILE '{sys.argv[2]}'
            SETTINGS date_time_input_format = 'best_effort' FORMAT JSONEachRow''')
    rows = lambda query: json.loads(session.query(query, 'JSON').bytes())['data']
    print(json.dumps({name: rows(query) for name, query in queries.items()}))";

#[test]
fn queries_count_each_record_once() {
    let Some(python) = provided("TALLY_PYTHON") else { return };
    let cgroup = Cgroup::slice();
    let agent = Agent::watch(&cgroup, "--ignore exit.3 --ignore burn");
    let scene = Scene::play(&cgroup);
    let mut records = agent.stop().records;
    // A real OOM kill needs a guest, so the flag is put on the record of a real SIGKILL.
    records.iter_mut().find(|record| record["signal"] == 9).unwrap()["oom_killed"] = true.into();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, records.iter().map(|record| format!("{record}\n")).collect::<String>())
        .unwrap();

    let mut command = Command::new(python);
    command.args(["-c", SCRIPT]).arg(packaged("clickhouse")).arg(file.path());
    let answers: Value = serde_json::from_str(&stdout_of(&mut command)).unwrap();
    let rows = |query: &str| answers[query].as_array().unwrap().iter();
    let columns = |query, names: [&str; 2]| -> Value {
        rows(query).map(|row| json!(names.map(|name| &row[name]))).collect()
    };
    let cpu_ns =
        |query| rows(query).map(|row| row["cpu_seconds"].as_f64().unwrap() * 1e9).sum::<f64>();
    let recorded_in = |place: &Cgroup| {
        let inside = records.iter().filter(|record| record["cgroup"] == place.name());
        inside.map(|record| record.number("cpu_delta_ns")).sum::<u64>()
    };
    let (in_unit, in_pod) = (recorded_in(&scene.unit), recorded_in(&scene.pod));

    assert_eq!(columns("costliest-commands", ["comm", "runs"])[0], json!(["workload", 2]));
    assert_close("all CPU", cpu_ns("costliest-commands") as u64, in_unit + in_pod, 0.001);
    assert_eq!(columns("new-failures", ["comm", "times"]), json!([["sh", 2]]));
    assert_eq!(columns("oom-kills", ["unit", "kills"]), json!([["build.service", 1]]));
    assert_eq!(columns("cpu-per-unit", ["unit", "runs"]), json!([["build.service", 5]]));
    assert_close("the unit's CPU", cpu_ns("cpu-per-unit") as u64, in_unit, 0.001);
    assert!(rows("cpu-per-pod-hour").all(|row| row["pod_uid"] == POD));
    assert_close("the pod's CPU", cpu_ns("cpu-per-pod-hour") as u64, in_pod, 0.001);
}
