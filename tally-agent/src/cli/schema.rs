//! `tally schema`: the JSON Schema of the records, made from their types.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::event::Record;

/// One line of tally's output. A value that was not measured is absent, and so is a false flag.
/// Later versions may add fields.
#[derive(JsonSchema)]
#[schemars(title = "tally record")]
#[expect(dead_code, reason = "it only describes what the encoder writes")]
struct Line {
    /// The machine's name.
    host: String,
    /// Names one run of tally.
    run_id: String,
    /// Counts that run's lines from 0.
    seq: u64,
    #[serde(flatten)]
    record: Record,
}

pub fn run() -> Result<ExitCode> {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(never_null));
    let schema = settings.into_generator().into_root_schema_for::<Line>();
    writeln!(stdout(), "{}", serde_json::to_string_pretty(&schema)?)?;
    Ok(ExitCode::SUCCESS)
}

/// schemars lets an optional field be null, where a record leaves it out.
fn never_null(schema: &mut Schema) {
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(types) = schema.get_mut("type")
        && types[1] == "null"
    {
        *types = types[0].take();
    }
}
