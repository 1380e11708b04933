//! Names and arguments come from any local user, so they are made harmless before they are shown.

use std::borrow::Cow;

/// Spells out (`\n`, `\u{1b}`) each character that a terminal would obey instead of showing.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_command(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// Cuts the middle out of text that has more than `max_chars`, since both ends of a path matter.
pub fn shortened(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars || text.chars().count() <= max_chars {
        return Cow::Borrowed(text);
    }
    let head = text.char_indices().nth(max_chars / 2).map_or(0, |(at, _)| at);
    let tail = text.char_indices().rev().take(max_chars.saturating_sub(1) / 2).last();
    Cow::Owned(format!("{}…{}", &text[..head], tail.map_or("", |(at, _)| &text[at..])))
}

/// Controls, line separators, and the marks that reorder the text around them.
pub(super) fn is_command(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
        assert_eq!(printable(r#"編譯 "x" \y"#), r#"編譯 "x" \y"#);
    }

    #[test]
    fn long_text_loses_its_middle() {
        assert_eq!(shortened("àbcdé", 5), "àbcdé");
        assert_eq!(shortened("àbcdefé", 5), "àb…fé");
        assert_eq!(shortened("àbcdefé", 6), "àbc…fé");
    }
}
