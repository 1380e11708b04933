//! A private copy of the parts of another process's memory that a walk touches.

use std::io::IoSliceMut;
use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use memmap2::{Advice, MmapMut, MmapOptions};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use crate::source::proc::Proc;

const CHUNK_BYTES: u64 = 64 << 10;
const CHUNK_WORDS: usize = CHUNK_BYTES as usize / 8;
const RECENT_CHUNKS: usize = 1 << 14;
/// What a copy may hold beyond twice the process's own memory.
const SPARE_BYTES: u64 = 256 << 20;

/// Words by address. Writes stay in the copy.
pub trait Memory {
    /// `None` if the address is misaligned or cannot be copied. An unreadable word may read as 0.
    fn slot(&mut self, address: u64) -> Option<&mut u64>;

    /// The word, if it is at hand without copying. This is only for looking ahead.
    fn peek(&self, _address: u64) -> Option<&u64> {
        None
    }

    /// No more can be copied.
    fn is_full(&self) -> bool;

    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        self.slot(address).copied()
    }
}

pub struct Snapshot {
    pid: i32,
    /// Sorted by address.
    readable: Vec<Range<u64>>,
    arena: MmapMut,
    /// Where in the arena, in words, each copied chunk begins.
    chunks: HashMap<u64, usize>,
    /// The same for recent chunks, each at its number modulo the length: quicker than hashing.
    recent: Box<[(u64, usize); RECENT_CHUNKS]>,
}

impl Snapshot {
    /// Sets aside address space. Its size follows the process's real memory, so that pointers
    /// into a vast untouched mapping cannot make tally fill the host's.
    pub fn reserve(pid: i32) -> Result<Self> {
        let limit = 2 * Proc::default().owner(pid as u32)?.held_bytes + SPARE_BYTES;
        let limit = limit.next_multiple_of(CHUNK_BYTES) as usize;
        let arena = MmapOptions::new().len(limit).no_reserve_swap().map_anon()?;
        // Page faults are otherwise most of the pause. A kernel without huge pages refuses.
        arena.advise(Advice::HugePage).ok();
        let (readable, chunks) = Default::default();
        Ok(Self { pid, readable, arena, chunks, recent: Box::new([(u64::MAX, 0); RECENT_CHUNKS]) })
    }

    /// To be called once the process is paused.
    pub fn read_mappings(&mut self) -> Result<()> {
        let readable = |line: &str| {
            let (start, end) =
                line.split_once(' ').filter(|it| it.1.starts_with('r'))?.0.split_once('-')?;
            Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        };
        let maps = std::fs::read(format!("/proc/{}/maps", self.pid))?;
        self.readable = String::from_utf8_lossy(&maps).lines().filter_map(readable).collect();
        Ok(())
    }

    #[inline]
    fn recent_index(&self, address: u64) -> Option<usize> {
        let (chunk, place) = self.recent[(address / CHUNK_BYTES) as usize % RECENT_CHUNKS];
        (chunk == address / CHUNK_BYTES).then_some(place + (address % CHUNK_BYTES / 8) as usize)
    }

    #[cold]
    fn fetch_index(&mut self, address: u64) -> Option<usize> {
        let chunk = address / CHUNK_BYTES;
        let place = self.chunks.get(&chunk).copied().or_else(|| self.copy(chunk))?;
        self.recent[chunk as usize % RECENT_CHUNKS] = (chunk, place);
        self.recent_index(address)
    }

    fn copy(&mut self, chunk: u64) -> Option<usize> {
        let start = chunk * CHUNK_BYTES;
        let end = start.checked_add(CHUNK_BYTES)?;
        let first = self.readable.partition_point(|range| range.end <= start);
        self.readable.get(first).filter(|range| range.start < end && !self.is_full())?;
        let place = self.chunks.len() * CHUNK_WORDS;
        let copy = &mut self.arena[place * 8..][..CHUNK_BYTES as usize];
        for range in self.readable[first..].iter().take_while(|range| range.start < end) {
            let (from, to) = (range.start.max(start), range.end.min(end));
            // What cannot be read stays 0, which is no valid header or pointer.
            read(self.pid, from, &mut copy[(from - start) as usize..(to - start) as usize]).ok();
        }
        self.chunks.insert(chunk, place);
        Some(place)
    }
}

impl Memory for Snapshot {
    #[inline]
    fn slot(&mut self, address: u64) -> Option<&mut u64> {
        if !address.is_multiple_of(8) {
            return None;
        }
        let index = self.recent_index(address).or_else(|| self.fetch_index(address))?;
        bytemuck::cast_slice_mut(&mut self.arena).get_mut(index)
    }

    #[inline]
    fn peek(&self, address: u64) -> Option<&u64> {
        bytemuck::cast_slice(&self.arena).get(self.recent_index(address)?)
    }

    fn is_full(&self) -> bool {
        self.chunks.len() * CHUNK_BYTES as usize == self.arena.len()
    }
}

/// A word of a running process.
pub fn live_word(pid: i32, address: u64) -> Option<u64> {
    let mut word = [0; 8];
    read(pid, address, &mut word).ok()?;
    Some(u64::from_ne_bytes(word))
}

fn read(pid: i32, address: u64, into: &mut [u8]) -> nix::Result<usize> {
    let remote = RemoteIoVec { base: address as usize, len: into.len() };
    process_vm_readv(Pid::from_raw(pid), &mut [IoSliceMut::new(into)], &[remote])
}
