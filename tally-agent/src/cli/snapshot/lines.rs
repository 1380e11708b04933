//! One process's lines: its record, then the mappings that a line's limit leaves over.

use serde::Serialize;

use super::rusage::Rusage;
use crate::encode::{Encoder, MAX_LINE_BYTES};
use crate::event::json::Json;
use crate::event::{Body, Record, Sample, Timestamp};
use crate::source::proc::Mapping;

/// More than the fields that every line has, with all of `rusage`, can take.
const OVERHEAD_BYTES: usize = 2560;

#[derive(Serialize)]
struct Part<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    #[serde(flatten)]
    rusage: Option<Rusage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mappings: Option<&'a [Mapping]>,
    /// A `mappings` record follows with more.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    mappings_continued: bool,
}

pub fn encode(
    encoder: &mut Encoder,
    sample: Sample,
    as_rusage: bool,
    mappings: Option<Vec<Mapping>>,
) -> serde_json::Result<Vec<u8>> {
    let (time, pid) = (Timestamp::now(), Some(sample.identity.pid));
    let rusage = as_rusage.then(|| Rusage::of(&sample));
    let record = Record { time, body: Body::Sample(sample) };
    let (mut rest, mut out) = (mappings.as_deref(), Vec::with_capacity(1024));
    if as_rusage {
        let part = Part { pid, rusage, ..next_part(&mut rest, OVERHEAD_BYTES)? };
        encoder.encode_other("rusage", time, &part, &mut out)?;
    } else if rest.is_some() {
        let mut alone = Vec::new();
        encoder.draft(&record, &mut alone);
        encoder.encode_with(&record, &next_part(&mut rest, alone.len() + 128)?, &mut out)?;
    } else {
        encoder.encode(&record, &mut out);
    }
    while rest.is_some() {
        let part = Part { pid, ..next_part(&mut rest, OVERHEAD_BYTES)? };
        encoder.encode_other("mappings", time, &part, &mut out)?;
    }
    Ok(out)
}

/// Takes as many of `rest` as fit in a line that already has `used` bytes.
fn next_part<'a>(rest: &mut Option<&'a [Mapping]>, used: usize) -> serde_json::Result<Part<'a>> {
    let (mut json, mut count) = (Vec::new(), 0);
    for mapping in rest.unwrap_or_default() {
        Json::new(&mut json).serialize(mapping)?;
        if used + json.len() + count > MAX_LINE_BYTES {
            break;
        }
        count += 1;
    }
    let (mappings, left) = rest.map(|rest| rest.split_at(count)).unzip();
    *rest = left.filter(|left| !left.is_empty());
    Ok(Part { pid: None, rusage: None, mappings, mappings_continued: rest.is_some() })
}
