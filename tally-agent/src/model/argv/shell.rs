//! Splits shell text into commands and words, and remembers where each byte came from.

use std::ops::Range;

const QUOTES: [char; 2] = ['"', '\''];

/// One simple command.
#[derive(Default)]
pub struct Command {
    /// Its words without their quotes, separated by NULs.
    pub line: String,
    /// For each byte of `line`, its offset in the script.
    origins: Vec<usize>,
    /// Where a word ended, if no other has begun since.
    gap: Option<usize>,
}

impl Command {
    /// The part of the script that became `span`, less a separator at its start.
    pub fn source(&self, span: Range<usize>) -> Option<Range<usize>> {
        let starts_with_gap = self.line.as_bytes().get(span.start) == Some(&0);
        let origins = self.origins.get(span.start + usize::from(starts_with_gap)..span.end)?;
        Some(*origins.first()?..origins.last()? + 1)
    }

    fn push(&mut self, at: usize, character: char) {
        self.begin_word();
        self.line.push(character);
        self.origins.extend(at..at + character.len_utf8());
    }

    fn begin_word(&mut self) {
        if let Some(at) = self.gap.take().filter(|_| !self.line.is_empty()) {
            self.push(at, '\0');
        }
    }
}

/// An unclosed quote runs to the end, as it does when truncation took the rest.
pub fn commands(script: &str) -> Vec<Command> {
    let (mut commands, mut command) = (Vec::new(), Command::default());
    let mut quote = None;
    let mut characters = script.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        let rest = &script[at + character.len_utf8()..];
        let after_quote = script[..at].ends_with(QUOTES);
        let before_quote = rest.strip_prefix(' ').unwrap_or(rest).starts_with(QUOTES);
        match (quote, character) {
            (None | Some('"'), '\\') => {
                let escapes = |&(_, next): &(_, char)| quote.is_none() || "\"\\$`\n".contains(next);
                match characters.next_if(escapes) {
                    Some((_, '\n')) => {}
                    Some((at, escaped)) => command.push(at, escaped),
                    None => command.push(at, character),
                }
            }
            (Some(open), _) if character == open => quote = None,
            (None, '"' | '\'') => {
                command.begin_word();
                quote = Some(character);
            }
            (None, '`') => substitution(at, character, &mut characters, &mut command),
            (None, '$') if characters.next_if(|&(_, next)| next == '(').is_some() => {
                substitution(at, ')', &mut characters, &mut command);
            }
            // A list of arguments in JSON or in code: `["mysql", "-px"]`.
            (None, ',') if after_quote && before_quote => command.gap = Some(at),
            (None, '[') if before_quote => commands.push(std::mem::take(&mut command)),
            (None, ']') if after_quote => commands.push(std::mem::take(&mut command)),
            // A redirection such as `2>&1`, or a URL's query.
            (None, '&') if !script[..at].ends_with('&') && !rest.starts_with([' ', '\n', '&']) => {
                command.push(at, character);
            }
            (None, '#') if command.line.is_empty() => {
                // An apostrophe in a comment opens no quote.
                while characters.next_if(|&(_, next)| next != '\n').is_some() {}
            }
            (None, ' ' | '\t') => command.gap = Some(at),
            (None, ';' | '&' | '|' | '\n' | '(' | ')') => {
                commands.push(std::mem::take(&mut command));
            }
            _ => command.push(at, character),
        }
    }
    commands.push(command);
    commands
}

/// Keeps the text of `$(…)` within its word, where the next level finds it as a command.
fn substitution(
    start: usize,
    closer: char,
    characters: &mut impl Iterator<Item = (usize, char)>,
    command: &mut Command,
) {
    command.push(start, ' ');
    let mut depth = 0usize;
    for (at, character) in characters {
        match character {
            _ if character == closer && depth == 0 => return,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        command.push(at, character);
    }
}

/// The file name in a line's first word.
pub fn program(line: &str) -> &str {
    line.split('\0').next().and_then(|path| path.rsplit('/').next()).unwrap_or(line)
}

/// Whether a command hands its operands to a shell.
pub fn runs_operands(line: &str) -> bool {
    matches!(program(line), "ssh" | "watch" | "eval")
}
