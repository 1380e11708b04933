//! A struct as one line of JSON, in its own names and order.

use super::{Kind, Layout, Record};
use crate::event::json::Json;

/// Room for the longest text between two values. One size for all makes each copy a few moves.
const LEAD_BYTES: usize = 48;

/// A value, and the text before it.
struct Slot {
    /// Padded with `0`, the commonest value by far.
    lead: [u8; LEAD_BYTES],
    lead_len: usize,
    kind: Kind,
    offset: usize,
}

/// Keeps a template of the line for the layout that it met last.
#[derive(Default)]
pub struct JsonWriter {
    version: u16,
    slots: Vec<Slot>,
    ending: &'static str,
}

impl JsonWriter {
    pub fn write(&mut self, record: Record, out: &mut Vec<u8>) {
        if self.version != record.layout().version {
            *self = Self::template(record.layout());
        }
        let mut digits = itoa::Buffer::new();
        for slot in &self.slots {
            let value_start = out.len() + slot.lead_len;
            out.extend_from_slice(&slot.lead);
            let number: i128 = match slot.kind {
                Kind::U64 => u64::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::Timespec => i64::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::U32 => u32::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::U16 => u16::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::U8 => u8::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::I8 => i8::from_ne_bytes(record.at(slot.offset)).into(),
                Kind::Name => {
                    out.truncate(value_start);
                    Json::new(out).text(&record.comm());
                    continue;
                }
            };
            if number == 0 {
                out.truncate(value_start + 1);
                continue;
            }
            out.truncate(value_start);
            if number < 0 {
                out.push(b'-');
            }
            out.extend_from_slice(digits.format(number.unsigned_abs() as u64).as_bytes());
        }
        out.extend_from_slice(self.ending.as_bytes());
    }

    fn template(layout: &Layout) -> Self {
        let (mut slots, mut before) = (Vec::new(), "{");
        for field in &layout.fields {
            let mut add = |text: &str, offset| {
                let mut lead = [b'0'; LEAD_BYTES];
                lead[..text.len()].copy_from_slice(text.as_bytes());
                slots.push(Slot { lead, lead_len: text.len(), kind: field.kind, offset });
            };
            if field.kind == Kind::Timespec {
                add(&format!(r#"{before}"{}":{{"tv_sec":"#, field.name), field.offset);
                add(r#","tv_nsec":"#, field.offset + 8);
                before = "},";
            } else {
                add(&format!(r#"{before}"{}":"#, field.name), field.offset);
                before = ",";
            }
        }
        Self { version: layout.version, slots, ending: if before == "," { "}\n" } else { "}}\n" } }
    }
}
