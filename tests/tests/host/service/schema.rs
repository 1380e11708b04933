//! `tally schema` describes what is really written, and no field of it ever changes.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;
use tally_tests::{Agent, Cgroup, Record, tally};

use super::{Scene, provided, stdout_of};

/// Every field as `path type`.
fn fields(prefix: &str, schema: &Value, found: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (path, mut field) = (format!("{prefix}{name}"), field);
        let mut kind = field["type"].as_str().unwrap().to_owned();
        if kind == "array" {
            field = &field["items"];
            kind = format!("[{}]", field["type"].as_str().unwrap());
        }
        found.insert(format!("{path} {kind}"));
        fields(&format!("{path}."), field, found);
    }
}

#[test]
fn no_field_is_renamed_or_retyped() {
    let schema: Value = serde_json::from_str(&stdout_of(tally().arg("schema"))).unwrap();
    let mut found = BTreeSet::new();
    fields("", &schema, &mut found);
    for record in schema["oneOf"].as_array().unwrap() {
        fields(&format!("{}.", record["properties"]["type"].text("const")), record, &mut found);
    }
    let promised: BTreeSet<_> = include_str!("fields.txt").lines().map(String::from).collect();
    let broken: Vec<_> = promised.difference(&found).collect();
    assert!(broken.is_empty(), "users depend on {broken:#?}");
    let new: Vec<_> = found.difference(&promised).map(String::as_str).collect();
    assert!(new.is_empty(), "add to fields.txt:\n{}", new.join("\n"));
}

#[test]
fn real_records_are_valid_and_have_no_other_fields() {
    let Some(python) = provided("TALLY_PYTHON") else { return };
    let cgroup = Cgroup::slice();
    let agents = ["--faults events", "--faults events --fault-period 7 --max-rate 3"]
        .map(|options| Agent::watch(&cgroup, options));
    let _scene = Scene::play(&cgroup);
    let records: Vec<_> = agents.into_iter().flat_map(|agent| agent.stop().records).collect();
    let kinds: BTreeSet<_> = records.iter().map(|record| record.text("type")).collect();
    assert_eq!(kinds, ["exit", "fault", "loss", "rollup", "sample", "start", "stop"].into());

    let file = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&file, &records).unwrap();
    let script = "if True:
        import json, sys
        from jsonschema import Draft202012Validator as Validator
        schema = json.loads(sys.argv[1])
        Validator.check_schema(schema)
        strict = Validator(schema | {'unevaluatedProperties': False})
        for record in json.load(sys.stdin):
            strict.validate(record)
        assert not strict.is_valid(record | {'exits_seen': '1'})
        assert not strict.is_valid(record | {'surprise': 1})";
    let schema = stdout_of(tally().arg("schema"));
    stdout_of(Command::new(python).args(["-c", script, &schema]).stdin(file.reopen().unwrap()));
}
