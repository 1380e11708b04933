//! tally's own format: one flat object.

use super::Origin;
use crate::event::json::{Fields, Json};
use crate::event::{Body, Record, Timestamp};

/// Writes a record, and returns where its `seq` belongs.
pub fn write(record: &Record, origin: &Origin, json: &mut Json) -> usize {
    let seq_at = open(record.body.kind(), record.time, origin, json);
    write_body(&record.body, json, |_| true);
    json.close(b'}');
    seq_at
}

/// Writes the members that every line begins with, and returns where `seq` belongs.
pub fn open(kind: &str, time: Timestamp, origin: &Origin, json: &mut Json) -> usize {
    json.member(r#"{"type":"#, kind);
    json.member(r#""time":"#, &time);
    json.raw(r#""host":"#);
    json.raw(&origin.host);
    json.raw(r#","run_id":"#);
    json.raw(&origin.run_id);
    json.raw(r#","seq":,"#);
    json.out.len() - 1
}

pub fn write_body(body: &Body, json: &mut Json, wanted: impl Fn(&str) -> bool + Copy) {
    match body {
        Body::Start(start) => start.write_fields(json, wanted),
        Body::Exit(exit) => exit.write_fields(json, wanted),
        Body::Sample(sample) => sample.write_fields(json, wanted),
        Body::Fault(fault) => fault.write_fields(json, wanted),
        Body::Gc(gc) => gc.write_fields(json, wanted),
        Body::Rollup(rollup) => rollup.write_fields(json, wanted),
        Body::Loss(loss) => loss.write_fields(json, wanted),
        Body::Stop(stop) => stop.write_fields(json, wanted),
    }
}
