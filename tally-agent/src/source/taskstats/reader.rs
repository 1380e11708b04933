//! Finds the structs in a dump, which has no header and no framing.

use std::io::{self, ErrorKind, Read};

use anyhow::{Context, Result, anyhow, bail};

use super::record::version;
use super::{Layout, Record};

/// `getdelays -w` writes this much of its buffer after each struct.
const STRAY_BYTES: usize = 4;

/// The longest struct of an unknown version whose length is searched for.
const MAX_STRUCT_BYTES: usize = 4096;

/// Enough of a struct to recognise it, its name included.
const HEAD_BYTES: usize = 160;

const BUFFER_BYTES: usize = 128 << 10;

/// Reads a dump in constant memory. Versions and framings may be mixed, as by `cat`.
pub struct Reader<R> {
    input: R,
    buffer: Box<[u8]>,
    /// The unread part of `buffer`.
    start: usize,
    end: usize,
    /// Of `start`, in the input.
    offset: u64,
    forced: Option<&'static Layout>,
    /// The version and the size of the struct given last.
    previous: Option<(u16, usize)>,
    /// How many bytes came between the last two structs.
    gap: Option<usize>,
}

impl<R: Read> Reader<R> {
    /// With a `forced` layout, the version in each struct is ignored.
    pub fn new(input: R, forced: Option<&'static Layout>) -> Self {
        let buffer = vec![0; BUFFER_BYTES].into();
        Self { input, buffer, start: 0, end: 0, offset: 0, forced, previous: None, gap: None }
    }

    /// The next call may have to wait for the input.
    pub fn is_drained(&self) -> bool {
        self.end - self.start < self.previous.map_or(1, |(_, bytes)| bytes + STRAY_BYTES)
    }

    /// The next struct. An error names the byte offset of the fault.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        let found = self.find_struct().with_context(|| format!("at byte {}", self.offset))?;
        let Some((layout, bytes)) = found else { return Ok(None) };
        self.advance(bytes);
        Ok(Record::new(layout, &self.buffer[self.start - bytes..self.start]))
    }

    fn find_struct(&mut self) -> Result<Option<(&'static Layout, usize)>> {
        self.fill(STRAY_BYTES + HEAD_BYTES)?;
        if let Some((version, _)) = self.previous {
            let gap = self.gap_after(version);
            if self.unread().len() < gap {
                bail!("cut off within the {gap} bytes that follow each struct");
            }
            self.advance(gap);
            self.gap = Some(gap);
        }
        if self.unread().is_empty() {
            self.previous = None;
            return Ok(None);
        }
        let version = version(self.unread()).context("cut off after the first byte of a struct")?;
        let layout =
            self.layout_at(self.unread()).ok_or_else(|| refusal(self.unread(), version))?;
        let bytes = match self.previous {
            _ if self.forced.is_some() || version == layout.version => layout.bytes,
            Some((previous, bytes)) if previous == version => bytes,
            _ => self.size_of_newer(version, layout)?,
        };
        self.fill(bytes)?;
        if self.unread().len() < bytes {
            let found = self.unread().len();
            bail!("cut off after {found} of the {bytes} bytes of a version {version} struct");
        }
        self.previous = Some((version, bytes));
        Ok(Some((layout, bytes)))
    }

    /// Stray bytes can look like a version, and so can an exit code, so both places are weighed.
    fn gap_after(&self, previous: u16) -> usize {
        let unread = self.unread();
        if unread.len() <= STRAY_BYTES {
            let starts_struct = unread.len() < STRAY_BYTES || version(unread) == Some(previous);
            return self.gap.unwrap_or(if starts_struct { 0 } else { STRAY_BYTES });
        }
        let likeness = |gap: usize| {
            let head = &unread[gap..];
            let layout = self.layout_at(head)?;
            // Seen from 4 bytes early, a name starts with the NULs of the field before it.
            let is_named = name(head, layout).first() >= Some(&b' ');
            let is_known = version(head) == Some(layout.version);
            let is_same = version(head) == Some(previous);
            Some((has_padded_name(head, layout), is_named && (is_known || is_same), is_same))
        };
        if matches!(likeness(0), Some((true, true, _))) {
            return 0;
        }
        std::cmp::max_by_key(0, STRAY_BYTES, |&gap| (likeness(gap), self.gap.unwrap_or(0) == gap))
    }

    /// The layout of the struct that `head` starts, if it does. The kernel zeroes the padding.
    fn layout_at(&self, head: &[u8]) -> Option<&'static Layout> {
        let mut padding = head.iter().take(4).skip(2).chain(head.iter().take(16).skip(10));
        let stated = || Layout::of(version(head).filter(|&version| version < 256)?);
        self.forced.or_else(stated).filter(|_| padding.all(|&byte| byte == 0))
    }

    /// The distance at which the same version recurs, or else the size of a file of one struct.
    fn size_of_newer(&mut self, newer: u16, known: &Layout) -> Result<usize> {
        self.fill(2 * (MAX_STRUCT_BYTES + HEAD_BYTES))?;
        let unread = self.unread();
        let starts_struct = |at: usize| {
            let head = unread.get(at..).unwrap_or_default();
            version(head) == Some(newer)
                && self.layout_at(head).is_some()
                && has_padded_name(head, known)
        };
        let mut strides = (known.bytes..=MAX_STRUCT_BYTES).step_by(STRAY_BYTES);
        let stride = strides.find(|&stride| {
            let recurs = || starts_struct(2 * stride) || unread.len() <= 2 * stride + 1;
            stride == unread.len() || (starts_struct(stride) && recurs())
        });
        // A struct is a multiple of 8 bytes; the rest is stray.
        stride.map(|stride| stride / 8 * 8).with_context(|| {
            format!("version {newer} is newer than {}, and its size cannot be told", known.version)
        })
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    fn advance(&mut self, bytes: usize) {
        self.start += bytes;
        self.offset += bytes as u64;
    }

    /// Reads until `wanted` bytes are unread, or the input ends.
    fn fill(&mut self, wanted: usize) -> io::Result<()> {
        while self.unread().len() < wanted {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(bytes) => self.end += bytes,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// As much of the name's field as `head` holds.
fn name<'a>(head: &'a [u8], layout: &Layout) -> &'a [u8] {
    let rest = head.get(layout.comm.offset..).unwrap_or_default();
    &rest[..rest.len().min(layout.comm.kind.bytes())]
}

/// Nothing but NULs follows the name.
fn has_padded_name(head: &[u8], layout: &Layout) -> bool {
    name(head, layout).iter().skip_while(|&&byte| byte != 0).all(|&byte| byte == 0)
}

fn refusal(head: &[u8], version: u16) -> anyhow::Error {
    match head {
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
            anyhow!("compressed data: decompress it into `tally taskstats read -`")
        }
        [_, _, 0, 0, ..] if Layout::VERSIONS.contains(&version.swap_bytes()) => {
            anyhow!("a struct from a machine of the other byte order")
        }
        [_, _, 0, 0, ..] if matches!(version, 1 | 2) => {
            anyhow!("version {version} is older than {}", Layout::VERSIONS.start())
        }
        _ => anyhow!("not a taskstats struct"),
    }
}
