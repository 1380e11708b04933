//! The items of a ring: a header word, a timestamp and a payload.

use super::names::{Counter, Lifecycle, Phase};

/// What a reader finds next in a domain's ring.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry<'a> {
    /// `time_ns` is on the program's monotonic clock.
    Event { time_ns: u64, event: Event<'a> },
    /// The program overwrote this much before it was read. How many events that was is unknown.
    Lost { words: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    /// Most carry a pid.
    Lifecycle(Lifecycle, Option<i64>),
    Begin(Phase),
    End(Phase),
    Counter(Counter, u64),
    /// Major-heap allocations by size, from the instrumented runtime.
    Alloc(&'a [u64]),
    /// The id is a key for [`super::RingFile::user_event_name`].
    User(u16, UserValue<'a>),
    /// A kind that no known runtime writes.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UserValue<'a> {
    Unit,
    Int(i64),
    Begin,
    End,
    Custom(&'a [u8]),
}

const UNUSED_BITS: u64 = (1 << 36) - 1;

/// An item's length in words, its header included.
pub fn length(header: u64) -> usize {
    (header >> 54) as usize
}

/// Padding fills the end of a ring, and has nothing but a length.
pub fn is_padding(header: u64) -> bool {
    header != 0 && header << 10 == 0
}

/// Returns `None` for what cannot be an item.
#[inline]
pub fn decode(item: &[u64]) -> Option<Entry<'_>> {
    let &[header, time_ns, ref payload @ ..] = item else { return None };
    if header & UNUSED_BITS != 0 {
        return None;
    }
    let (is_user, kind, id) = (header >> 53 & 1 == 1, header >> 49 & 15, header >> 36 & 0x1fff);
    let (id, first) = (id as u16, payload.first().copied());
    let event = match (is_user, kind) {
        (false, 1) => Event::Lifecycle(Lifecycle(id), first.map(u64::cast_signed)),
        (false, 2) => Event::Begin(Phase(id)),
        (false, 3) => Event::End(Phase(id)),
        (false, 4) => Event::Counter(Counter(id), first?),
        (false, 5) => Event::Alloc(payload),
        (true, 0) => Event::User(id, UserValue::Unit),
        (true, 1) => Event::User(id, UserValue::Int(first?.cast_signed())),
        (true, 2) => Event::User(id, UserValue::Begin),
        (true, 3) => Event::User(id, UserValue::End),
        (true, 4) => Event::User(id, UserValue::Custom(unpad(bytemuck::cast_slice(payload))?)),
        _ => Event::Unknown,
    };
    Some(Entry::Event { time_ns, event })
}

/// As in an OCaml string, the last byte counts the padding before it.
fn unpad(bytes: &[u8]) -> Option<&[u8]> {
    let (&padding, rest) = bytes.split_last()?;
    rest.get(..rest.len().checked_sub(padding.into())?)
}
