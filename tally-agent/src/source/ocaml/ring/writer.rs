//! Writes ring files for tests, in the runtime's way.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::RingFile;

pub const LIFECYCLE: u64 = 1;
pub const BEGIN: u64 = 2;
pub const END: u64 = 3;
pub const COUNTER: u64 = 4;
pub const ALLOC: u64 = 5;
/// Added to the kind of a user event.
pub const USER: u64 = 16;

const RING_HEADER_BYTES: u64 = 80;

pub struct Writer {
    pub file: File,
    /// Each domain's head and tail.
    bounds: Vec<[u64; 2]>,
    ring_words: u64,
    pub data_at: u64,
    /// The time of the next event, which each event advances by one.
    pub time_ns: u64,
}

impl Writer {
    pub fn new(rings: u64, ring_words: u64) -> Self {
        Self::to(tempfile::tempfile().unwrap(), rings, ring_words)
    }

    pub fn to(file: File, rings: u64, ring_words: u64) -> Self {
        let data_at = 64 + rings * RING_HEADER_BYTES;
        let names_at = data_at + rings * ring_words * 8;
        file.set_len(names_at + (1 << 20)).unwrap();
        let mut writer = Self { file, bounds: Vec::new(), ring_words, data_at, time_ns: 1 };
        let sizes = [RING_HEADER_BYTES, ring_words * 8, ring_words];
        writer.put(0, &[&[1, rings], &sizes[..], &[64, data_at, names_at]].concat());
        writer.bounds.resize(rings as usize, [0, 0]);
        writer
    }

    pub fn open(&self) -> RingFile {
        RingFile::new(self.file.try_clone().unwrap()).unwrap()
    }

    /// Empties the rings, as the next program does after an exec.
    pub fn restart(&mut self) {
        (0..self.bounds.len()).for_each(|domain| self.set_bounds(domain, [0, 0]));
    }

    pub fn name(&self, id: u64, name: &[u8]) {
        let at = self.address(self.bounds.len(), 0) + 128 * id;
        self.file.write_all_at(name, at).unwrap();
    }

    pub fn event(&mut self, domain: usize, kind: u64, id: u64, payload: &[u64]) {
        let length = 2 + payload.len() as u64;
        let [mut head, tail] = self.bounds[domain];
        let to_end = self.ring_words - tail % self.ring_words;
        let padding = if to_end < length { to_end } else { 0 };
        while tail + padding + length - head >= self.ring_words {
            let mut header = [0; 8];
            self.file.read_exact_at(&mut header, self.address(domain, head)).unwrap();
            head += u64::from_ne_bytes(header) >> 54;
        }
        self.set_bounds(domain, [head, tail]);
        if padding > 0 {
            self.put(self.address(domain, tail), &[padding << 54]);
        }
        let start = [length << 54 | kind << 49 | id << 36, self.time_ns];
        self.put(self.address(domain, tail + padding), &[&start, payload].concat());
        self.set_bounds(domain, [head, tail + padding + length]);
        self.time_ns += 1;
    }

    pub fn set_bounds(&mut self, domain: usize, bounds: [u64; 2]) {
        self.bounds[domain] = bounds;
        self.put(64 + domain as u64 * RING_HEADER_BYTES, &bounds);
    }

    pub fn put(&self, at: u64, words: &[u64]) {
        self.file.write_all_at(bytemuck::cast_slice(words), at).unwrap();
    }

    fn address(&self, domain: usize, position: u64) -> u64 {
        self.data_at + 8 * (domain as u64 * self.ring_words + position % self.ring_words)
    }
}
