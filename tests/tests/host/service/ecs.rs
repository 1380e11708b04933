//! `--format ecs`, against Elastic's published schema and against tally's own format.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tally_tests::{Agent, Cgroup, FileAgent, Record, json_lines};

use super::{Scene, provided, stdout_of};

/// Where each of tally's fields goes, if not under `tally`.
const MOVES: [(&str, &str); 18] = [
    ("host", "host.name"),
    ("id", "process.entity_id"),
    ("pid", "process.pid"),
    ("comm", "process.name"),
    ("exe", "process.executable"),
    ("argv", "process.args"),
    ("cwd", "process.working_directory"),
    ("exit_code", "process.exit_code"),
    ("ppid", "process.parent.pid"),
    ("parent_id", "process.parent.entity_id"),
    ("parent_comm", "process.parent.name"),
    ("uid", "user.id"),
    ("user", "user.name"),
    ("gid", "group.id"),
    ("container_id", "container.id"),
    ("start_time", "process.start"),
    ("time", "@timestamp"),
    ("run_id", "agent.ephemeral_id"),
];

fn flatten(prefix: &str, object: &Value) -> BTreeMap<String, Value> {
    let members = object.as_object().unwrap().iter().flat_map(|(name, value)| match value {
        Value::Object(_) => flatten(&format!("{prefix}{name}."), value),
        _ => [(format!("{prefix}{name}"), value.clone())].into(),
    });
    members.collect()
}

fn assert_conforms(name: &str, value: &Value, definition: &Value) {
    assert!(definition.is_object(), "ECS has no {name}");
    let is_list = definition["normalize"][0] == "array";
    assert_eq!(value.is_array(), is_list, "{name}");
    for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        let fits = match definition.text("type") {
            "keyword" => value.is_string(),
            "long" => value.is_i64(),
            "date" => humantime::parse_rfc3339(value.as_str().unwrap()).is_ok(),
            other => panic!("{name} is a {other}"),
        };
        let allowed = definition["allowed_values"].as_array();
        let is_allowed = allowed.is_none_or(|all| all.iter().any(|one| one["name"] == *value));
        assert!(fits && is_allowed, "{name}: {value}");
    }
}

#[test]
fn fields_are_those_of_ecs_and_none_is_lost() {
    let Some(package) = provided("TALLY_ECS") else { return };
    let script = "const [root] = process.argv.slice(1); console.log(JSON.stringify({
        version: require(root + '/package.json').version,
        fields: require(root + '/build/commonjs/ecs_flat.js').EcsFlat }))";
    let ecs = stdout_of(Command::new("node").args(["-e", script]).arg(package));
    let ecs: Value = serde_json::from_str(&ecs).unwrap();

    let (cgroup, file) = (Cgroup::slice(), tempfile::NamedTempFile::new().unwrap());
    let options = "--faults events --ignore burn";
    let native = Agent::watch(&cgroup, options);
    let agent = FileAgent::watch(&cgroup, file.path(), &format!("{options} --format ecs"));
    let _scene = Scene::play(&cgroup);
    agent.stop();
    let native = native.stop();
    let records = json_lines(&std::fs::read(file).unwrap());
    let records: Vec<_> = records.iter().map(|record| flatten("", record)).collect();

    for (seq, record) in records.iter().enumerate() {
        assert_eq!(
            (&record["ecs.version"], &record["event.sequence"]),
            (&ecs["version"], &seq.into())
        );
        for (name, value) in record.iter().filter(|(name, _)| !name.starts_with("tally.")) {
            assert_conforms(name, value, &ecs["fields"][name]);
        }
    }
    assert_eq!(native.exits().len(), 5);
    for exit in native.exits() {
        let is_twin = |record: &&BTreeMap<_, Value>| {
            record["event.action"] == "exit" && record["process.pid"] == exit["pid"]
        };
        let twin = records.iter().find(is_twin).unwrap();
        let failed = exit["exit_code"] == 3 || exit["signal"] == 9;
        assert_eq!(twin["event.outcome"], if failed { "failure" } else { "success" });
        for (name, value) in flatten("", exit) {
            let moved = MOVES.iter().find(|(from, _)| *from == name).map(|(_, to)| to.to_string());
            let there = twin.get(&moved.unwrap_or(format!("tally.{name}")));
            match &*name {
                // Each agent takes its own samples.
                _ if name == "seq" || name == "fault_sites" || name.starts_with("smaps") => {}
                "time" | "start_time" | "run_id" | "wall_ns" => assert!(there.is_some(), "{name}"),
                "uid" | "gid" => assert_eq!(there, Some(&value.to_string().into())),
                "argv" => assert_eq!(there.unwrap()[0], value[0]),
                _ => assert_eq!(there, Some(&value), "{name}"),
            }
        }
    }
}
