//! Elastic Common Schema. A field that ECS has moves there; the others keep their names under `tally`.

use super::{Origin, native};
use crate::event::json::{Json, Value};
use crate::event::{Body, Identity, Record, Text};

/// Writes a record, and returns where its `seq` belongs.
pub fn write(record: &Record, origin: &Origin, json: &mut Json) -> usize {
    json.member(r#"{"@timestamp":"#, &record.time);
    json.raw(r#""ecs":{"version":"9.4.0"},"host":{"name":"#);
    json.raw(&origin.host);
    json.raw(r#"},"agent":{"type":"tally","ephemeral_id":"#);
    json.raw(&origin.run_id);
    json.raw(r#"},"event":{"sequence":,"#);
    let seq_at = json.out.len() - 1;
    event(&record.body, json);

    match &record.body {
        Body::Exit(exit) => process(&exit.identity, json, |json| {
            json.member(r#""end":"#, &record.time);
            json.optional(r#""exit_code":"#, exit.outcome.exit_code.as_ref());
        }),
        Body::Sample(sample) => process(&sample.identity, json, |_| ()),
        Body::Fault(fault) => object(r#""process":{"#, json, |json| {
            json.member(r#""entity_id":"#, &fault.id);
            json.member(r#""pid":"#, &fault.pid);
            object(r#""thread":{"#, json, |json| json.member(r#""id":"#, &fault.tid));
        }),
        Body::Gc(gc) => {
            object(r#""process":{"#, json, |json| {
                json.optional(r#""entity_id":"#, gc.id.as_ref());
                json.member(r#""pid":"#, &gc.pid);
                json.member(r#""name":"#, &gc.comm);
            });
            container(gc.container_id.as_ref(), json);
        }
        Body::Rollup(rollup) => {
            object(r#""process":{"#, json, |json| {
                json.optional(r#""name":"#, rollup.comm.as_ref())
            });
            user(rollup.uid, rollup.user.as_ref(), json);
            container(rollup.placement.container_id.as_ref(), json);
        }
        Body::Start(_) | Body::Loss(_) | Body::Stop(_) => {}
    }

    json.member(r#""tally":{"type":"#, record.body.kind());
    native::write_body(&record.body, json, |name| !has_moved(name));
    json.close(b'}');
    json.close(b'}');
    seq_at
}

#[inline(always)]
#[rustfmt::skip]
fn has_moved(name: &str) -> bool {
    matches!(name,
        "id" | "pid" | "tid" | "ns_pid" | "comm" | "exe" | "argv" | "cwd" | "start_time"
        | "exit_code" | "ppid" | "parent_id" | "parent_comm" | "uid" | "gid" | "user"
        | "container_id")
}

/// Completes `event`.
fn event(body: &Body, json: &mut Json) {
    json.raw(r#""module":"tally","dataset":"tally."#);
    json.raw(body.kind());
    json.raw(match body {
        Body::Exit(_) => r#"","kind":"event","category":["process"],"type":["end"],"#,
        Body::Fault(_) => r#"","kind":"event","category":["process"],"type":["info"],"#,
        Body::Sample(_) | Body::Gc(_) | Body::Rollup(_) => {
            r#"","kind":"metric","category":["process"],"type":["info"],"#
        }
        Body::Loss(_) => r#"","kind":"pipeline_error","#,
        Body::Start(_) | Body::Stop(_) => r#"","kind":"state","#,
    });
    json.member(r#""action":"#, body.kind());
    if let Body::Exit(exit) = body {
        json.member(r#""outcome":"#, if exit.outcome.failed() { "failure" } else { "success" });
        json.optional(r#""duration":"#, exit.counters.wall_ns.as_ref());
    }
    json.close(b'}');
    json.raw(",");
}

fn process(identity: &Identity, json: &mut Json, ending: impl FnOnce(&mut Json)) {
    object(r#""process":{"#, json, |json| {
        json.optional(r#""entity_id":"#, identity.id.as_ref());
        json.member(r#""pid":"#, &identity.pid);
        json.optional(r#""vpid":"#, identity.ns_pid.as_ref());
        json.member(r#""name":"#, &identity.comm);
        json.optional(r#""executable":"#, identity.exe.as_ref());
        json.optional(r#""args":"#, identity.argv.as_ref());
        json.optional(r#""working_directory":"#, identity.cwd.as_ref());
        json.optional(r#""start":"#, identity.start_time.as_ref());
        ending(json);
        object(r#""parent":{"#, json, |json| {
            json.optional(r#""entity_id":"#, identity.parent_id.as_ref());
            json.optional(r#""pid":"#, identity.ppid.as_ref());
            json.optional(r#""name":"#, identity.parent_comm.as_ref());
        });
    });
    user(identity.uid, identity.user.as_ref(), json);
    object(r#""group":{"#, json, |json| json.optional(r#""id":"#, identity.gid.map(Id).as_ref()));
    container(identity.placement.container_id.as_ref(), json);
}

fn user(uid: Option<u32>, name: Option<&Text>, json: &mut Json) {
    object(r#""user":{"#, json, |json| {
        json.optional(r#""id":"#, uid.map(Id).as_ref());
        json.optional(r#""name":"#, name);
    });
}

fn container(id: Option<&Text>, json: &mut Json) {
    object(r#""container":{"#, json, |json| json.optional(r#""id":"#, id));
}

/// Writes a nested object, unless it turns out empty.
#[inline(always)]
fn object(opening: &'static str, json: &mut Json, members: impl FnOnce(&mut Json)) {
    let start = json.out.len();
    json.raw(opening);
    members(json);
    if json.out.len() == start + opening.len() {
        return json.out.truncate(start);
    }
    json.close(b'}');
    json.raw(",");
}

/// ECS has user and group ids as text.
struct Id(u32);

impl Value for Id {
    fn write(&self, json: &mut Json) {
        json.text(itoa::Buffer::new().format(self.0));
    }
}
