//! The user's own patterns.

use std::str::FromStr;

use regex::Regex;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::{Anchored, Input};

use super::{Spans, words};

/// How far before a cut an unfinished match is looked for, since the search is quadratic.
const LONGEST_CUT_MATCH: usize = 512;

/// A regular expression whose groups, or else whose whole matches, are masked.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// Tells whether a text could still grow into a match.
    automaton: DFA,
    /// It names a space, so it is also tried on the arguments joined by spaces.
    spans_arguments: bool,
}

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(pattern: &str) -> anyhow::Result<Self> {
        let config = DFA::config().unicode_word_boundary(true).skip_cache_capacity_check(true);
        Ok(Self {
            regex: Regex::new(pattern)?,
            automaton: DFA::builder().configure(config).build(pattern)?,
            spans_arguments: pattern.contains(' ') || pattern.contains(r"\s"),
        })
    }
}

impl Pattern {
    /// `cut` says that the last argument is unfinished.
    pub(super) fn find(&self, line: &str, cut: bool, spans: &mut Spans) {
        let joined = self.spans_arguments.then(|| line.replace('\0', " "));
        for (at, text) in words(line).chain(joined.as_deref().map(|text| (0, text))) {
            for groups in self.regex.captures_iter(text) {
                let hidden = groups.iter().skip(usize::from(groups.len() > 1)).flatten();
                spans.extend(hidden.map(|group| at + group.start()..at + group.end()));
            }
            if cut && at + text.len() == line.len() {
                spans.extend(self.unfinished_match(text).map(|start| at + start..line.len()));
            }
        }
    }

    /// Where the longest end of `text` starts that more text could turn into a match.
    fn unfinished_match(&self, text: &str) -> Option<usize> {
        let mut cache = self.automaton.create_cache();
        (text.len().saturating_sub(LONGEST_CUT_MATCH)..text.len()).find(|&start| {
            let input = Input::new(text).range(start..).anchored(Anchored::Yes);
            let first = self.automaton.start_state_forward(&mut cache, &input).ok();
            // A match shows one byte late, so a further step tells a finished one from an open one.
            let last = text.as_bytes()[start..].iter().fold(first, |state, &byte| {
                let state = state.filter(|state| !state.is_dead() && !state.is_quit())?;
                self.automaton.next_state(&mut cache, state, byte).ok()
            });
            last.is_some_and(|state| {
                (0..=u8::MAX).any(|byte| {
                    let next = self.automaton.next_state(&mut cache, state, byte);
                    next.is_ok_and(|next| !next.is_dead() && !next.is_quit())
                })
            })
        })
    }
}
