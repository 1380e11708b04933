//! Turns a command line, as the kernel holds it, into arguments that are safe to record.
//!
//! Every rule reads the NUL-separated text and reports the byte ranges that hold secrets.

mod custom;
mod inline;
mod names;
mod programs;
mod secrets;
mod shell;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub use custom::Pattern;

use crate::event::Text;

/// What stands in for a secret, whatever its length.
const MASK: &str = "***";

/// Byte ranges to hide, in any order. They may overlap.
type Spans = Vec<Range<usize>>;

/// A process's arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Argv {
    pub args: Arc<[Text]>,
    /// `args` is a prefix of the real arguments.
    pub truncated: bool,
}

/// How much of a command line is recorded. The default masks secrets.
#[derive(Clone, Debug)]
pub enum ArgvPolicy {
    Omit,
    Record { mask_known_secrets: bool, also_mask: Vec<Pattern> },
}

impl Default for ArgvPolicy {
    fn default() -> Self {
        Self::Record { mask_known_secrets: true, also_mask: Vec::new() }
    }
}

impl ArgvPolicy {
    /// Decodes NUL-terminated arguments; `truncated` says that more followed `raw`.
    pub fn decode(&self, raw: &[u8], truncated: bool) -> Option<Argv> {
        let Self::Record { mask_known_secrets, also_mask } = self else { return None };
        if raw.is_empty() {
            return Some(Argv { args: Arc::default(), truncated });
        }
        let cut = truncated && !raw.ends_with(b"\0");
        let raw = if cut { whole_characters(raw) } else { raw.strip_suffix(b"\0").unwrap_or(raw) };
        // Validation alone is several times as fast as the lossy conversion.
        let line = str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Cow::from);

        let mut spans = if *mask_known_secrets { secrets::find(&line, cut) } else { Spans::new() };
        also_mask.iter().for_each(|pattern| pattern.find(&line, cut, &mut spans));
        let line = if spans.is_empty() { line } else { mask(&line, spans).into() };

        let mut words = words(&line).map(|(_, word)| Text::new(word));
        let count = memchr::memchr_iter(0, line.as_bytes()).count() + 1;
        // A range has a known length, so the slice is allocated once.
        let args = (0..count).map(|_| words.next().unwrap_or_default()).collect();
        Some(Argv { args, truncated })
    }
}

/// The words of a NUL-separated line, each with its offset.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    memchr::memchr_iter(0, line.as_bytes()).chain([line.len()]).map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start, &line[start..end])
    })
}

/// Drops a last character of which only the first bytes were captured.
fn whole_characters(raw: &[u8]) -> &[u8] {
    let is_unfinished = |&start: &usize| {
        str::from_utf8(&raw[start..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (raw.len().saturating_sub(3)..raw.len()).find(is_unfinished).map_or(raw, |end| &raw[..end])
}

/// Replaces each run of hidden characters by [`MASK`], and keeps the arguments apart.
fn mask(line: &str, spans: Spans) -> String {
    let mut hidden = vec![false; line.len()];
    for span in spans {
        hidden[span.start.min(line.len())..span.end.min(line.len())].fill(true);
    }
    let mut masked = String::with_capacity(line.len());
    let mut in_secret = false;
    for (at, character) in line.char_indices() {
        let hide = hidden[at] && character != '\0';
        match (hide, in_secret) {
            (false, _) => masked.push(character),
            (true, false) => masked.push_str(MASK),
            (true, true) => {}
        }
        in_secret = hide;
    }
    masked
}
