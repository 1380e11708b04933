//! A cursor over JSON lines that reads strings and numbers many bytes at a step.
//!
//! Reading is nearly all of a report's time, and this is several times faster than deserialising.
//! The cursor never passes a newline.

use wide::u8x16;

use super::flaw::{Flaw, MAX_DEPTH};

const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];

pub struct Scanner<'a> {
    text: &'a str,
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text, at }
    }

    /// What lies between `start` and the cursor.
    #[inline(always)]
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// The same, without the quote that the cursor has just passed.
    #[inline(always)]
    pub fn unquoted_since(&self, start: usize) -> &'a str {
        &self.text[start..self.at - 1]
    }

    /// The next byte. The end of the text reads as the end of a line.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(b'\n')
    }

    /// The next `N` bytes.
    #[inline(always)]
    pub fn window<const N: usize>(&self) -> [u8; N] {
        #[cold]
        fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
            std::array::from_fn(|index| rest.get(index).copied().unwrap_or(b'\n'))
        }
        let rest = &self.text.as_bytes()[self.at..];
        let spare;
        *match rest.first_chunk() {
            Some(bytes) => bytes,
            None => {
                spare = padded(rest);
                &spare
            }
        }
    }

    /// Skips blanks, and peeks.
    #[inline(always)]
    pub fn token(&mut self) -> u8 {
        while matches!(self.peek(), b' ' | b'\t' | b'\r') {
            self.at += 1;
        }
        self.peek()
    }

    /// Passes `byte` if it is the next token.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte || self.token() == byte;
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<(), Flaw> {
        if self.eat(byte) { Ok(()) } else { Err(self.flaw()) }
    }

    /// What is wrong, given that the next byte is unexpected.
    #[inline(always)]
    pub fn flaw(&self) -> Flaw {
        if matches!(self.peek(), b'\n' | b'\r') { Flaw::CutShort } else { Flaw::Syntax }
    }

    /// Passes a string whose opening quote has been eaten. Returns whether it has escapes.
    #[inline(always)]
    pub fn rest_of_string(&mut self) -> Result<bool, Flaw> {
        let mut escaped = false;
        loop {
            let bytes = u8x16::from_array(self.window());
            let special = bytes.simd_eq(u8x16::splat(b'"'))
                | bytes.simd_eq(u8x16::splat(b'\\'))
                | bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
            let found = special.to_bitmask();
            if found == 0 {
                self.at += 16;
                continue;
            }
            self.at += found.trailing_zeros() as usize;
            if self.peek() == b'"' {
                self.at += 1;
                return Ok(escaped);
            }
            self.at += match self.window::<6>() {
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return Err(self.flaw()),
            };
            escaped = true;
        }
    }

    /// Passes a plain whole number of up to 15 digits that ends a member, if one is next.
    #[inline(always)]
    pub fn short_integer(&mut self) -> Option<u64> {
        let bytes = self.window::<16>();
        // Most counters are 0 or 1. A guessed branch lets the CPU run ahead, where a count would not.
        if let [digit @ b'0'..=b'9', b',', ..] = bytes {
            self.at += 1;
            return Some((digit - b'0').into());
        }
        let [front, back] =
            bytemuck::cast::<_, [u64; 2]>(bytes).map(|word| u64::from_le(word) ^ each(b'0'));
        let (count, value) = match (leading_digits(front), leading_digits(back)) {
            (0, _) | (8, 8) => return None,
            (8, more @ 1..) => {
                let high = eight_digits(front) * POWERS_OF_TEN[more];
                (8 + more, high + eight_digits(back << (64 - 8 * more)))
            }
            (count, _) => (count, eight_digits(front << (64 - 8 * count))),
        };
        matches!(self.text.as_bytes().get(self.at + count), Some(b',' | b'}')).then(|| {
            self.at += count;
            value
        })
    }

    /// Checks and passes any value.
    #[inline(always)]
    pub fn skip_value(&mut self, depth: u32) -> Result<(), Flaw> {
        if self.eat(b'"') {
            self.rest_of_string()?;
        } else if self.short_integer().is_none() {
            // A copy, so that the caller's cursor can stay in a register.
            self.at = Self::new(self.text, self.at).end_of_other_value(depth)?;
        }
        Ok(())
    }

    fn end_of_other_value(mut self, depth: u32) -> Result<usize, Flaw> {
        let close = match self.peek() {
            b'[' | b'{' if depth >= MAX_DEPTH => return Err(Flaw::TooDeep),
            b'[' => b']',
            b'{' => b'}',
            _ => return self.end_of_literal(),
        };
        self.at += 1;
        let mut more = !self.eat(close);
        while more {
            if close == b'}' {
                self.expect(b'"')?;
                self.rest_of_string()?;
                self.expect(b':')?;
            }
            self.skip_value(depth + 1)?;
            more = self.eat(b',');
            if !more {
                self.expect(close)?;
            }
        }
        Ok(self.at)
    }

    fn end_of_literal(mut self) -> Result<usize, Flaw> {
        let start = self.at;
        while self.peek().is_ascii_alphanumeric() || matches!(self.peek(), b'+' | b'-' | b'.') {
            self.at += 1;
        }
        match self.since(start) {
            "true" | "false" | "null" => Ok(self.at),
            number if number.parse::<serde_json::Number>().is_ok() => Ok(self.at),
            _ => Err(self.flaw()),
        }
    }
}

const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// How many of these bytes, from the lowest on, are at most 9.
#[inline(always)]
fn leading_digits(bytes: u64) -> usize {
    ((bytes.wrapping_add(each(0x7f - 9)) | bytes) & each(0x80)).trailing_zeros() as usize / 8
}

/// The number whose decimal digits are these bytes, the lowest byte first.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000) + (fours >> 32)) & 0xffff_ffff
}
