//! Why a line is not a record.

use std::fmt;

/// The longest line that is read. tally writes at most 16 KiB, and shippers add a little.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// The deepest nesting that is read.
pub const MAX_DEPTH: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    NotAnObject,
    Syntax,
    CutShort,
    NoNewline,
    NotUtf8,
    TooLong,
    TooDeep,
    NoType,
    Time,
    NotANumber(super::Number),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnObject => write!(f, "it is not a JSON object"),
            Self::Syntax => write!(f, "it is not valid JSON"),
            Self::CutShort => write!(f, "it ends in the middle of a record"),
            Self::NoNewline => write!(f, "its object is not followed by a newline (LF or CRLF)"),
            Self::NotUtf8 => write!(f, "it is not UTF-8"),
            Self::TooLong => write!(f, "it is longer than {} MiB", MAX_LINE_BYTES >> 20),
            Self::TooDeep => write!(f, "it nests more than {MAX_DEPTH} deep"),
            Self::NoType => write!(f, "it has no `type`"),
            Self::Time => write!(f, "its `time` is not RFC 3339"),
            Self::NotANumber(field) => write!(f, "its `{}` is not a whole number", field.name()),
        }
    }
}
