//! The layout of a ring file, checked once, and copies out of it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{Ordering, fence};

use crate::event::Text;

/// The runtime's own limit on domains.
const MAX_RINGS: u64 = 4096;
/// The runtime keeps the size of the whole file in a C `int`.
const MAX_RING_WORDS: u64 = 1 << 28;
/// A ring's header is a head, a tail and padding: 80 bytes so far.
const RING_HEADER_BYTES: std::ops::RangeInclusive<u64> = 16..=256;
const NAMES_OFFSET_AT: u64 = 56;
const USER_NAME_BYTES: usize = 128;

/// Why a ring file cannot be read, or read any further.
#[derive(Debug, thiserror::Error)]
pub enum RingError {
    #[error("the file has no ring header yet")]
    Blank,
    #[error("not an OCaml runtime-events file of format 1")]
    Foreign,
    #[error("the file's header has an impossible {0}")]
    Layout(&'static str),
    #[error("the file is truncated")]
    Truncated,
    #[error("the ring of domain {domain} is corrupt at word {position}")]
    Corrupt { domain: usize, position: u64 },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An open ring file whose rings all lay inside it when it was opened.
pub struct RingFile {
    file: File,
    rings: usize,
    ring_words: u64,
    header_bytes: u64,
    headers_at: u64,
    data_at: u64,
}

impl RingFile {
    pub fn new(file: File) -> Result<Self, RingError> {
        let size = file.metadata()?.len();
        let mut header = [0; 8];
        match copy(&file, 0, &mut header) {
            Err(RingError::Truncated) if size == 0 => return Err(RingError::Blank),
            Err(RingError::Truncated) => return Err(RingError::Foreign),
            other => other?,
        }
        let [version, rings, header_bytes, ring_bytes, ring_words, headers_at, data_at, _] = header;
        match (version, data_at) {
            (0 | 1, 0) => return Err(RingError::Blank),
            (1, _) => {}
            _ => return Err(RingError::Foreign),
        }
        let require = |holds: bool, what| holds.then_some(()).ok_or(RingError::Layout(what));
        require((1..=MAX_RINGS).contains(&rings), "number of rings")?;
        let is_sane = ring_words.is_power_of_two() && ring_words <= MAX_RING_WORDS;
        require(is_sane && ring_bytes == ring_words * 8, "ring size")?;
        require(RING_HEADER_BYTES.contains(&header_bytes) && header_bytes % 8 == 0, "header size")?;
        let headers_end = headers_at.saturating_add(rings * header_bytes);
        require(headers_at >= 64 && headers_end <= data_at && data_at <= size, "offset")?;
        if data_at + rings * ring_bytes > size {
            return Err(RingError::Truncated);
        }
        let rings = rings as usize;
        Ok(Self { file, rings, ring_words, header_bytes, headers_at, data_at })
    }

    /// The name that the program gave a user event. It may register one at any time.
    pub fn user_event_name(&self, id: u16) -> Option<Text> {
        // The table's offset is the last field that the program fills in. OCaml 5.0 has no table.
        let mut table = [0];
        copy(&self.file, NAMES_OFFSET_AT, &mut table).ok()?;
        let table = Some(table[0]).filter(|&at| at > self.data_at)?;
        let at = table.checked_add(u64::from(id) * USER_NAME_BYTES as u64)?;
        let mut slot = [0; USER_NAME_BYTES];
        self.file.read_exact_at(&mut slot, at).ok()?;
        let name = slot.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
        Some(String::from_utf8_lossy(name).into())
    }

    pub(super) fn ring_words(&self) -> u64 {
        self.ring_words
    }

    /// How many words each domain has written so far.
    pub(super) fn tails(&self) -> Result<Vec<u64>, RingError> {
        let stride = self.header_bytes as usize / 8;
        let mut headers = vec![0; self.rings * stride];
        copy(&self.file, self.headers_at, &mut headers)?;
        Ok(headers.chunks(stride).map(|header| header[1]).collect())
    }

    /// The position of the oldest word of a domain that is not being overwritten.
    pub(super) fn head(&self, domain: usize) -> Result<u64, RingError> {
        let mut head = [0];
        copy(&self.file, self.headers_at + domain as u64 * self.header_bytes, &mut head)?;
        Ok(head[0])
    }

    /// Copies a domain's words from `offset` within its ring.
    pub(super) fn words(
        &self,
        domain: usize,
        offset: u64,
        to: &mut [u64],
    ) -> Result<(), RingError> {
        copy(&self.file, self.data_at + 8 * (domain as u64 * self.ring_words + offset), to)
    }
}

fn copy(file: &File, at: u64, words: &mut [u64]) -> Result<(), RingError> {
    // The order tail, data, head is what proves a copy whole.
    fence(Ordering::Acquire);
    file.read_exact_at(bytemuck::cast_slice_mut(words), at).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => RingError::Truncated,
        _ => RingError::Io(error),
    })
}
