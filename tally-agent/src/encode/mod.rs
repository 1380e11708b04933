//! Turns records into lines of JSON that never exceed [`MAX_LINE_BYTES`].

mod ecs;
mod fit;
mod native;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

use crate::event::json::Json;
use crate::event::{Record, Timestamp};

/// The longest line, with its newline. Fluent Bit abandons a file at twice this.
pub const MAX_LINE_BYTES: usize = 16 * 1024;

/// The names that fields go by.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// tally's own flat records
    #[default]
    Json,
    /// Elastic Common Schema, with what it lacks under `tally`
    Ecs,
}

/// Encodes the lines of one run. Every method appends one line to `out`.
#[derive(Clone)]
pub struct Encoder {
    format: Format,
    /// The members that name the host and the run, already encoded.
    origin: Origin,
    seq: u64,
}

#[derive(Clone)]
struct Origin {
    /// As JSON strings, quotes included.
    host: String,
    run_id: String,
}

impl Encoder {
    /// Begins a run, on the host of that name or else on this one.
    pub fn new(format: Format, host_name: Option<&str>) -> Self {
        let own_name = nix::unistd::gethostname().unwrap_or_default();
        let mut host = Vec::new();
        let mut json = Json { out: &mut host, text_limit: 255 };
        json.member("", host_name.unwrap_or(&own_name.to_string_lossy()));
        host.pop();
        let host = String::from_utf8(host).expect("JSON is UTF-8");
        let run_id = format!("\"{:016x}\"", RandomState::new().hash_one(Timestamp::now()));
        Self { format, origin: Origin { host, run_id }, seq: 0 }
    }

    /// Encodes the run's next record.
    pub fn encode(&mut self, record: &Record, out: &mut Vec<u8>) {
        let seq_at = self.draft(record, out);
        self.number(seq_at, out);
    }

    /// Encodes the next record followed by the fields of `extra`. The record gives way to them,
    /// but they are never cut: the caller bounds them, or accepts a longer line.
    pub fn encode_with(
        &mut self,
        record: &Record,
        extra: &impl Serialize,
        out: &mut Vec<u8>,
    ) -> serde_json::Result<()> {
        let members = members(extra)?;
        let room = MAX_LINE_BYTES.checked_sub(members.len()).filter(|&room| room >= fit::MIN_ROOM);
        let seq_at = self.draft_within(room.unwrap_or(MAX_LINE_BYTES), record, out);
        self.extend(seq_at, &members, out);
        Ok(())
    }

    /// Encodes the next line from something that is not a [`Record`]. Its fields are never cut.
    pub fn encode_other(
        &mut self,
        kind: &str,
        time: Timestamp,
        body: &impl Serialize,
        out: &mut Vec<u8>,
    ) -> serde_json::Result<()> {
        let members = members(body)?;
        let mut json = Json::new(out);
        let seq_at = native::open(kind, time, &self.origin, &mut json);
        json.close(b'}');
        json.raw("\n");
        self.extend(seq_at, &members, out);
        Ok(())
    }

    /// Encodes a record but for its `seq`, and returns the offset in `out` where that belongs.
    pub fn draft(&self, record: &Record, out: &mut Vec<u8>) -> usize {
        self.draft_within(MAX_LINE_BYTES, record, out)
    }

    fn draft_within(&self, room: usize, record: &Record, out: &mut Vec<u8>) -> usize {
        const SEQ_DIGITS: usize = 20;
        fit::within(room - SEQ_DIGITS, record, out, |record, json| {
            let seq_at = match self.format {
                Format::Json => native::write(record, &self.origin, json),
                Format::Ecs => ecs::write(record, &self.origin, json),
            };
            json.raw("\n");
            seq_at
        })
    }

    fn extend(&mut self, seq_at: usize, members: &[u8], out: &mut Vec<u8>) {
        let closing_brace = out.len() - "}\n".len();
        out.splice(closing_brace..closing_brace, members.iter().copied());
        self.number(seq_at, out);
    }

    fn number(&mut self, seq_at: usize, out: &mut Vec<u8>) {
        out.splice(seq_at..seq_at, itoa::Buffer::new().format(self.seq).bytes());
        self.seq += 1;
    }
}

/// An object's members, each after a comma.
fn members(object: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut json = Vec::new();
    Json::new(&mut json).serialize(object)?;
    match json.as_slice() {
        b"{}" => Ok(Vec::new()),
        [b'{', members @ .., b'}'] => Ok([b",", members].concat()),
        _ => Err(serde::ser::Error::custom("a record's fields must form an object")),
    }
}
