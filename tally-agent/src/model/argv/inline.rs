//! Secrets that one word gives away by itself: assignments, headers, URLs and known tokens.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Spans;
use super::names::{self, Usage};

/// Every shape below holds one of these or of [`names::HINTS`].
pub const HINTS: &str =
    ":// @tcp( identified ghp_ gho_ ghs_ ghu_ _pat_ glpat- xox sk- k_live_ aiza hvs. eyj";

/// Shapes in which the one group that matches is a secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        // A URL's password may hold `/` and `@`, but `host:443/@scope` has none.
        r#"://[^\s/:?\#\['"]*:((?:(?:\d+[^\d\s/'"]|[^\d\s])[^\s@]*|\d+)(?:@[^\s/@,'"]*)*)@"#,
        r#"\b(?:postgres|mysql|mongodb|redis|amqp)[\w+]*://[^\s/:]*:([^\s@?]+(?:@[^\s/@,'"]*)*)@"#,
        r"https?://([\w-]{20,})(?::|:x-oauth-basic)?@",
        r"\w:([^\s:]+)@tcp\(",
        r"://hooks\.slack\.com/services/([\w/]+)",
        r"://discord\.com/api/webhooks/([\w/-]+)",
        r"://api\.telegram\.org/bot([\w:-]+)",
        r"\bBearer +([\w.~+/=-]{8,})",
        r"(?i:\b(?:password|identified(?: with \w+)? by) +)'((?:[^']|'')+)",
        r"\b((?:gh[posu]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|AIza|hvs\.)[\w-]{16,})",
        r"(?:^|[^\w/.-])(sk-[\w-]{32,})",
        r"\b(eyJ[\w-]{16,}(?:\.[\w-]*)*)",
        r"PRIVATE KEY-----((?:-?[^-])+)",
    ];
    Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("valid patterns")
});

/// In a script a value ends where the shell would end it; elsewhere it may hold anything.
pub fn find(word: &str, is_script: bool, spans: &mut Spans) {
    let mut done = 0;
    for at in memchr::memchr2_iter(b'=', b':', word.as_bytes()) {
        if let Some(value) = (at >= done).then(|| named_value(word, at, is_script)).flatten() {
            done = value.end;
            spans.push(value);
        }
    }
    if SHAPES.is_match(word.as_bytes()) {
        for groups in SHAPES.captures_iter(word.as_bytes()) {
            spans.extend(groups.iter().skip(1).flatten().map(|group| group.range()));
        }
    }
}

/// The value after the `=` or `:` at `at`, if the name before it announces a secret.
fn named_value(word: &str, at: usize, is_script: bool) -> Option<Range<usize>> {
    let (is_colon, after) = (word[at..].starts_with(':'), &word[at + 1..]);
    let head = word[..at].trim_end_matches([' ', '"', '\'', '\\', ']']);
    let name_len = head.bytes().rev().take_while(|&byte| names::is_name_byte(byte)).count();
    let (before, name) = head.split_at(head.len() - name_len);
    let opener = before.chars().next_back();
    // curl's `-H` may be joined to the header.
    let name = name.strip_prefix("-H").filter(|_| is_colon).unwrap_or(name);
    let usage = match opener {
        // Paths, as in `/etc/passwd:/etc/passwd`, and `token::Kind`.
        Some('/' | ':') if is_colon && before != "/" => return None,
        _ if is_colon && after.starts_with(':') => return None,
        _ if is_colon => Usage::Bare,
        Some('?' | '&') => Usage::Query,
        _ => Usage::Assigned,
    };
    if !names::is_secret(name, usage) {
        return None;
    }

    let is_spaced = is_colon || word[..at].ends_with(' ');
    let value = if is_spaced { without_scheme(after.trim_start_matches(' ')) } else { after };
    let start = word.len() - value.len();
    let owns_word = !is_script && !before.contains([' ', '\n', ',', ';', '&', '?', '{', '(']);
    if owns_word {
        return (!names::is_harmless(name, value)).then_some(start..word.len());
    }
    if let Some(quote) = ["\"", "'", "\\\""].into_iter().find(|quote| value.starts_with(quote)) {
        let start = start + quote.len();
        return Some(start..start + quoted_len(&word[start..], quote));
    }
    let enders: &[char] = match opener {
        Some('?' | '&') if is_script => &['&', ' ', '\n', '"', '\''],
        Some('?' | '&') => &['&'],
        Some(';') if !is_script => &[';'],
        Some(',') if !is_script => &[','],
        Some('"') if is_colon => &[',', '}', '"', '\n'],
        _ if is_script => &[' ', '\t', '\n', ';', '&', '|', '"', '\''],
        _ => &[' ', '\t', '\n'],
    };
    let value = value.split(enders).next()?;
    (!names::is_harmless(name, value)).then_some(start..start + value.len())
}

/// An `Authorization` header's scheme is worth keeping.
fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| names::listed("bearer basic token digest", &word.to_lowercase());
    value.split_once(' ').filter(|(first, _)| is_scheme(first)).map_or(value, |(_, rest)| rest)
}

fn quoted_len(text: &str, quote: &str) -> usize {
    let mut ends = text.match_indices(quote).map(|(at, _)| at);
    ends.find(|&at| !text[..at].ends_with('\\')).unwrap_or(text.len())
}
