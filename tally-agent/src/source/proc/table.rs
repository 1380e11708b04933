//! The `Key: value` lines of status, io and smaps.

/// The values of exactly these keys.
pub fn values<'a, const N: usize>(text: &'a [u8], keys: [&str; N]) -> [Option<&'a [u8]>; N] {
    let mut values = [None; N];
    for (key, value) in lines(text).filter_map(entry) {
        if let Some(index) = keys.iter().position(|wanted| wanted.as_bytes() == key) {
            values[index] = Some(value);
        }
    }
    values
}

/// The first number under each of these keys.
pub fn counts<const N: usize>(text: &[u8], keys: [&str; N]) -> [Option<u64>; N] {
    values(text, keys).map(|value| numbers(value?).next())
}

/// The sizes under these keys, in bytes.
pub fn sizes<const N: usize>(text: &[u8], keys: [&str; N]) -> [Option<u64>; N] {
    counts(text, keys).map(|kibibytes| kibibytes?.checked_mul(1024))
}

/// The numbers that a text starts with.
pub fn numbers(text: &[u8]) -> impl Iterator<Item = u64> {
    let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map_while(|word| str::from_utf8(word).ok()?.parse().ok())
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut next = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut next, end + 1)..end])
}

fn entry(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = line.iter().position(|&byte| byte == b':')?;
    Some((&line[..colon], &line[colon + 1..]))
}
