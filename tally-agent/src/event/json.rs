//! Writes the records as JSON, several times faster than their `Serialize` can.
//!
//! Field names are copied as constants and plain text as it is; serde_json escapes the rest.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde::Serialize;

use super::{Access, Text, Timestamp};

/// Something that can be written as one JSON value.
pub trait Value {
    fn write(&self, json: &mut Json);
}

/// Something made of named values; `sparse!` implements it.
pub trait Fields {
    /// Writes the fields that say something and whose names are `wanted`.
    fn write_fields(&self, json: &mut Json, wanted: impl Fn(&str) -> bool + Copy);
}

/// JSON being appended to a buffer. Every member ends in a comma, which closing takes back.
pub struct Json<'a> {
    pub out: &'a mut Vec<u8>,
    /// Text that takes more bytes than this once escaped is cut, and ends in an ellipsis.
    pub text_limit: usize,
}

impl<'a> Json<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, text_limit: usize::MAX }
    }

    #[inline(always)]
    pub fn raw(&mut self, json: &str) {
        self.out.extend_from_slice(json.as_bytes());
    }

    /// Writes a member, given its name with quotes and colon.
    #[inline(always)]
    pub fn member(&mut self, key: &'static str, value: &(impl Value + ?Sized)) {
        self.raw(key);
        value.write(self);
        self.out.push(b',');
    }

    #[inline(always)]
    pub fn optional(&mut self, key: &'static str, value: Option<&impl Value>) {
        if let Some(value) = value {
            self.member(key, value);
        }
    }

    #[inline(always)]
    pub fn close(&mut self, bracket: u8) {
        match self.out.last_mut() {
            Some(last @ b',') => *last = bracket,
            _ => self.out.push(bracket),
        }
    }

    /// Writes any value, the slow way.
    pub fn serialize(&mut self, value: &(impl Serialize + ?Sized)) -> serde_json::Result<()> {
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut *self.out, Inert))
    }

    /// Writes text in full.
    #[inline]
    pub fn text(&mut self, text: &str) {
        if is_plain(text.as_bytes()) {
            self.out.reserve(text.len() + 2);
            self.out.push(b'"');
            self.raw(text);
            self.out.push(b'"');
        } else {
            self.serialize(text).expect("text is serialisable");
        }
    }
}

/// No early exit, so that the loop is vectorised.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    let plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    let all_plain = |bytes: &[u8]| bytes.iter().fold(true, |all, &byte| all & plain(byte));
    match text.last_chunk::<16>() {
        Some(last) => all_plain(last) && text.as_chunks::<16>().0.iter().all(|c| all_plain(c)),
        None => all_plain(text),
    }
}

/// Characters that JSON allows raw, but that steer a terminal, end a line or reorder text.
fn is_active(character: char) -> bool {
    matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The longest prefix of `text` that takes at most `room` bytes once escaped, and what it takes.
pub fn escaped_prefix(text: &str, room: usize) -> (&str, usize) {
    let mut taken = 0;
    for (at, character) in text.char_indices() {
        let width = match character {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            _ if character < ' ' || is_active(character) => 6,
            _ => character.len_utf8(),
        };
        if taken + width > room {
            return (&text[..at], taken);
        }
        taken += width;
    }
    (text, taken)
}

/// Compact JSON in which active characters are escaped too.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut done = 0;
        for (at, active) in text.char_indices().filter(|&(_, character)| is_active(character)) {
            to.write_all(&text.as_bytes()[done..at])?;
            write!(to, "\\u{:04x}", u32::from(active))?;
            done = at + active.len_utf8();
        }
        to.write_all(&text.as_bytes()[done..])
    }
}

impl Value for str {
    fn write(&self, json: &mut Json) {
        if json.text_limit == usize::MAX {
            return json.text(self);
        }
        match escaped_prefix(self, json.text_limit) {
            (prefix, _) if prefix.len() < self.len() => json.text(&format!("{prefix}…")),
            _ => json.text(self),
        }
    }
}

impl Value for Text {
    #[inline]
    fn write(&self, json: &mut Json) {
        self.as_str().write(json);
    }
}

/// Arguments are cut as a list, never one by one.
impl Value for Arc<[Text]> {
    fn write(&self, json: &mut Json) {
        json.raw("[");
        for argument in self.iter() {
            json.text(argument);
            json.raw(",");
        }
        json.close(b']');
    }
}

impl<T: Value> Value for Vec<T> {
    fn write(&self, json: &mut Json) {
        json.raw("[");
        self.iter().for_each(|element| json.member("", element));
        json.close(b']');
    }
}

impl<T: Value> Value for BTreeMap<Text, T> {
    fn write(&self, json: &mut Json) {
        json.raw("{");
        for (key, value) in self {
            key.write(json);
            json.member(":", value);
        }
        json.close(b'}');
    }
}

impl Value for Timestamp {
    fn write(&self, json: &mut Json) {
        json.raw("\"");
        json.out.extend_from_slice(&self.rfc3339());
        json.raw("\"");
    }
}

impl Value for Access {
    fn write(&self, json: &mut Json) {
        json.serialize(self).expect("a name is serialisable");
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn write(&self, json: &mut Json) {
                json.raw(itoa::Buffer::new().format(*self));
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, usize, i32, i64);
