//! Walks a command, and the commands quoted inside it, with the built-in rules.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::names::{self, Usage};
use super::{Spans, inline, programs, shell, words};

/// Quoting doubles in size with each level, so real commands stay far below this.
const MAX_NESTING: usize = 8;

/// Stands in for what truncation took, so that a cut token or URL still has its shape.
const CONTINUATION: &str = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx@x";

/// No rule fires on a line that holds none of these, in any case.
static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .match_kind(MatchKind::LeftmostFirst)
        .build(hints())
        .expect("a few short literals")
});

/// The search is vectorised only for up to 64 literals, so those that hold another are left out.
pub fn hints() -> Vec<&'static str> {
    let named = [names::HINTS, inline::HINTS].into_iter().flat_map(|list| list.split(' '));
    let all: BTreeSet<_> = named.chain(programs::hints()).collect();
    let is_needed = |hint: &&str| all.iter().all(|other| other == hint || !hint.contains(other));
    all.iter().copied().filter(is_needed).collect()
}

/// The secrets in a NUL-separated line. `cut` says that its last argument is unfinished.
pub fn find(line: &str, cut: bool) -> Spans {
    let mut spans = Spans::new();
    let line = if cut { &[line, CONTINUATION].concat() } else { line };
    in_command(line, 0, &mut spans);
    spans
}

fn in_command(line: &str, nesting: usize, spans: &mut Spans) {
    // Searching a lowered copy keeps the search vectorised; ignoring case would not.
    let lowered = line.to_ascii_lowercase();
    let mut hints = HINTS.find_iter(&lowered).map(|hint| hint.start()).peekable();
    if hints.peek().is_none() {
        return;
    }
    let mut programs = programs::Seen::default();
    let mut previous = "";
    for (at, word) in words(line) {
        let end = at + word.len();
        if std::iter::from_fn(|| hints.next_if(|&hint| hint < end)).count() > 0 {
            if !matches!(previous, "--name" | "--hostname") {
                programs.check(line, at..end, spans);
            }
            spans.extend(value_after(previous, word, &line[end..]).map(|len| end..end + 1 + len));
            let is_script = is_script_flag(previous) || shell::runs_operands(line);
            let first = spans.len();
            in_word(word, is_script, nesting, spans);
            spans[first..].iter_mut().for_each(|span| *span = at + span.start..at + span.end);
        }
        previous = word;
    }
}

fn in_word(word: &str, is_script: bool, nesting: usize, spans: &mut Spans) {
    let has_words = word.contains(|c: char| c.is_ascii_whitespace());
    inline::find(word, is_script && has_words, spans);
    let is_json = !is_script && word.starts_with("{\"");
    let is_list = word.contains("[\"") || word.contains("['");
    if !(has_words || is_list) || is_json {
        return;
    }
    if nesting == MAX_NESTING {
        return spans.push(0..word.len());
    }
    let commands = shell::commands(word);
    for (index, command) in commands.iter().enumerate() {
        let mut inner = Spans::new();
        if let Some(reader) = commands.get(index + 1) {
            inner.extend(programs::piped_secret(&command.line, &reader.line));
        }
        in_command(&command.line, nesting + 1, &mut inner);
        spans.extend(inner.into_iter().filter_map(|span| command.source(span)));
    }
}

/// The length of the next word, if `word` announces it as a secret: `--token x`, `set token x`.
fn value_after(previous: &str, word: &str, rest: &str) -> Option<usize> {
    let value = rest.strip_prefix('\0')?.split('\0').next()?;
    let (name, usage) = match word.strip_prefix('-') {
        Some(name) if name.starts_with('-') => (name, Usage::Assigned),
        Some(name) => (name, Usage::Bare),
        None if matches!(previous, "set" | "config" | "setenv" | "--global") => {
            (word.rsplit(':').next()?, Usage::Bare)
        }
        None => return None,
    };
    let announces = name.bytes().all(names::is_name_byte) && names::is_secret(name, usage);
    (announces && !is_flag(value) && !names::is_harmless(name, value)).then_some(value.len())
}

/// A secret may start with a dash too, so only the usual shapes count.
fn is_flag(word: &str) -> bool {
    match word.split('=').next().unwrap_or(word).as_bytes() {
        [b'-'] | [b'-', b'a'..=b'z' | b'A'..=b'Z'] => true,
        [b'-', b'-', name @ ..] => name.iter().all(|&b| b.is_ascii_lowercase() || b == b'-'),
        _ => false,
    }
}

/// `-c`, alone or as in `bash -lc`.
fn is_script_flag(word: &str) -> bool {
    let letters = word.strip_prefix('-').and_then(|word| word.strip_suffix('c'));
    word == "--command" || letters.is_some_and(|all| all.chars().all(|c| "eilux".contains(c)))
}
