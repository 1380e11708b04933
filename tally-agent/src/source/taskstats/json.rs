//! A struct as one line of JSON, in its own names and order.

use super::{Kind, Layout, Record};
use crate::event::json::Json;

/// Room for the longest text between two values. One size for all makes each copy a few moves.
const LEAD_BYTES: usize = 48;

const ZEROES: u64 = u64::from_ne_bytes([b'0'; 8]);

/// A value, and the text before it.
struct Slot {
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
    scratch: Vec<u8>,
}

impl JsonWriter {
    pub fn write(&mut self, record: Record, out: &mut Vec<u8>) {
        if self.version != record.layout().version {
            *self = Self::template(record.layout());
        }
        let mut line = Line { bytes: &mut self.scratch, len: 0 };
        for &Slot { ref lead, lead_len, kind, offset } in &self.slots {
            line.push(lead, lead_len);
            let number = match kind {
                Kind::U64 => u64::from_ne_bytes(record.at(offset)),
                Kind::U32 => u32::from_ne_bytes(record.at(offset)).into(),
                Kind::U16 => u16::from_ne_bytes(record.at(offset)).into(),
                Kind::U8 => u8::from_ne_bytes(record.at(offset)).into(),
                Kind::I8 => line.push_sign(i8::from_ne_bytes(record.at(offset)).into()),
                Kind::Timespec => line.push_sign(i64::from_ne_bytes(record.at(offset))),
                Kind::Name => {
                    out.extend_from_slice(line.take());
                    Json::new(out).text(&record.comm());
                    continue;
                }
            };
            line.push_decimal(number);
        }
        out.extend_from_slice(line.take());
        out.extend_from_slice(self.ending.as_bytes());
    }

    fn template(layout: &Layout) -> Self {
        let (mut slots, mut before) = (Vec::new(), "{");
        for field in &layout.fields {
            let mut add = |text: &str, offset| {
                let mut lead = [0; LEAD_BYTES];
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
        let ending = if before == "," { "}\n" } else { "}}\n" };
        Self {
            version: layout.version,
            ending,
            scratch: vec![0; 2 * LEAD_BYTES * slots.len()],
            slots,
        }
    }
}

/// Unlike a `Vec`, it keeps its length in a register.
struct Line<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Line<'_> {
    /// Copies all of `text`, and keeps `len` bytes of it.
    #[inline(always)]
    fn push(&mut self, text: &[u8], len: usize) {
        self.bytes[self.len..self.len + text.len()].copy_from_slice(text);
        self.len += len;
    }

    /// Returns the magnitude.
    #[inline(always)]
    fn push_sign(&mut self, number: i64) -> u64 {
        self.push(b"-", usize::from(number < 0));
        number.unsigned_abs()
    }

    /// Writes eight digits at a time, without a branch on their count: with up to 90 numbers a
    /// line, the wrong guesses in a general formatter cost more than all the rest.
    #[inline(always)]
    fn push_decimal(&mut self, number: u64) {
        const GROUP: u64 = 100_000_000;
        let (high, middle, low) = (number / GROUP / GROUP, number / GROUP % GROUP, number % GROUP);
        if number < GROUP {
            return self.push_unpadded(number);
        } else if high == 0 {
            self.push_unpadded(middle);
        } else {
            self.push_unpadded(high);
            self.push(&(digits(middle) | ZEROES).to_le_bytes(), 8);
        }
        self.push(&(digits(low) | ZEROES).to_le_bytes(), 8);
    }

    #[inline(always)]
    fn push_unpadded(&mut self, group: u64) {
        let digits = digits(group);
        let padding = (digits | 1 << 63).trailing_zeros() / 8;
        self.push(&(digits >> (8 * padding) | ZEROES).to_le_bytes(), 8 - padding as usize);
    }

    fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.len)]
    }
}

/// Eight digits, one a byte, the first lowest. Each step divides all lanes at once by multiplying.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_of_every_length_are_spelt_right() {
        let mut random = fastrand::Rng::with_seed(3);
        let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        let any = (0..50_000).map(|_| random.u64(..) >> random.u32(..64));
        for number in edges.chain(any).chain((0..10_000).map(|four| four * 10_001)) {
            let mut line = super::Line { bytes: &mut [0; 24], len: 0 };
            line.push_decimal(number);
            assert_eq!(line.take(), number.to_string().as_bytes());
        }
    }
}
