//! Cuts a record down to a line's size: `argv` first, and other text only if that is not enough.

use crate::event::json::{Json, escaped_prefix};
use crate::event::{Body, Identity, Record, Text};

/// Every record fits in this many bytes, once its text is cut.
pub const MIN_ROOM: usize = 6 * 1024;

/// Long paths do not squeeze `argv` below this.
const ARGV_SHARE: usize = 1024;

/// Appends what `write` makes of the record, in at most `room` bytes, and returns its result.
pub fn within<T>(
    room: usize,
    record: &Record,
    out: &mut Vec<u8>,
    write: impl Fn(&Record, &mut Json) -> T,
) -> T {
    let start = out.len();
    let mut attempt = |record: &Record, text_limit| {
        out.truncate(start);
        (write(record, &mut Json { out, text_limit }), out.len() - start)
    };
    let (result, length) = attempt(record, usize::MAX);
    if length <= room {
        return result;
    }

    let mut cut = record.clone();
    let argv = identity(&mut cut).and_then(|identity| identity.argv.clone());
    if let Some(identity) = identity(&mut cut).filter(|_| argv.is_some()) {
        identity.argv = Some([].into());
        identity.argv_truncated = true;
    }
    let mut text_limit = room;
    let mut bare = attempt(&cut, text_limit).1;
    while bare + ARGV_SHARE > room && text_limit > 0 {
        text_limit /= 2;
        bare = attempt(&cut, text_limit).1;
    }
    if let (Some(argv), Some(identity)) = (argv, identity(&mut cut)) {
        let prefix = argv_prefix(&argv, room.saturating_sub(bare));
        if prefix == *argv {
            return attempt(record, text_limit).0;
        }
        identity.argv = Some(prefix.into());
    }
    attempt(&cut, text_limit).0
}

fn identity(record: &mut Record) -> Option<&mut Identity> {
    match &mut record.body {
        Body::Exit(exit) => Some(&mut exit.identity),
        Body::Sample(sample) => Some(&mut sample.identity),
        _ => None,
    }
}

/// Whole arguments while they fit in `room` bytes, then the beginning of the next.
fn argv_prefix(argv: &[Text], mut room: usize) -> Vec<Text> {
    const PUNCTUATION: usize = r#""","#.len();
    let mut kept = Vec::new();
    for argument in argv {
        let Some(for_text) = room.checked_sub(PUNCTUATION) else { break };
        let (prefix, taken) = escaped_prefix(argument, for_text);
        if prefix.len() < argument.len() {
            kept.extend((!prefix.is_empty()).then(|| prefix.into()));
            break;
        }
        kept.push(argument.clone());
        room = for_text - taken;
    }
    kept
}
