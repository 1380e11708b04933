//! A depth-first walk over OCaml values, fields left to right, that counts each block once.

mod ahead;

use std::time::Instant;

use crate::source::ocaml::heap::memory::Memory;
use crate::source::ocaml::heap::roots::Fields;
use crate::source::ocaml::heap::sizes::{Sizes, Tag};

const CONTINUATION_TAG: u8 = 245;
const CLOSURE_TAG: u8 = 247;
const INFIX_TAG: u8 = 249;
/// Blocks from this tag on hold no values.
const NO_SCAN_TAG: u8 = 251;
/// Set in the copy of a header once its block is counted. No real block is large enough to use it.
const COUNTED: u64 = 1 << 63;
/// A terabyte: larger than any block, and small enough that a corrupt size is noticed.
const MAX_BLOCK_WORDS: u64 = 1 << 37;
/// Each step can copy a chunk, so the clock is read often.
const STEPS_PER_CLOCK_READ: u32 = 256;

/// The word before a block's first field.
#[derive(Clone, Copy)]
pub struct Header(pub u64);

impl Header {
    pub fn size(self) -> u64 {
        (self.0 & !COUNTED) >> 10
    }

    fn tag(self) -> u8 {
        self.0 as u8
    }

    /// The only empty blocks are static, which their colour says. A minor collection leaves an
    /// empty header of another colour where a block was.
    fn is_valid(self) -> bool {
        (1..=MAX_BLOCK_WORDS).contains(&self.size()) || self.0 >> 8 == 3
    }
}

/// Why a walk ended early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Halt {
    Deadline,
    MemoryLimit,
    Invalid,
}

pub struct Walk<'a, M> {
    memory: &'a mut M,
    depth_limit: u64,
    deadline: Instant,
    stop_at_invalid: bool,
    steps: u32,
    /// Fields still to visit, with the depth of their values.
    pending: Vec<(Fields, u64)>,
    /// Blocks and data words by tag, and the greatest depth, since [`Self::take_sizes`].
    tags: [(i64, i64); 256],
    depth: u64,
    pub depth_limit_reached: bool,
    pub invalid_pointers: u64,
}

impl<'a, M: Memory> Walk<'a, M> {
    pub fn new(
        memory: &'a mut M,
        depth_limit: Option<u64>,
        deadline: Instant,
        stop_at_invalid: bool,
    ) -> Self {
        Self {
            memory,
            depth_limit: depth_limit.unwrap_or(u64::MAX),
            deadline,
            stop_at_invalid,
            steps: 0,
            pending: Vec::new(),
            tags: [(0, 0); 256],
            depth: 0,
            depth_limit_reached: false,
            invalid_pointers: 0,
        }
    }

    /// Counts what the values in `roots` reach and no earlier visit did.
    pub fn visit(&mut self, roots: Fields) -> Result<(), Halt> {
        let (mut fields, mut depth) = (roots, 0);
        loop {
            while fields.count == 0 {
                let Some(next) = self.pending.pop() else { return Ok(()) };
                (fields, depth) = next;
            }
            self.steps = self.steps.wrapping_add(1);
            if self.steps.is_multiple_of(STEPS_PER_CLOCK_READ) && Instant::now() > self.deadline {
                return Err(Halt::Deadline);
            }
            let Some(value) = self.memory.word(fields.address).filter(|&value| value != 0) else {
                fields.count = 0;
                self.note_invalid()?;
                continue;
            };
            fields = Fields { address: fields.address.wrapping_add(8), count: fields.count - 1 };
            ahead::along(self.memory, fields);
            if value & 1 == 1 {
                continue;
            }
            match self.enter(value, depth) {
                None => self.note_invalid()?,
                Some(inner) if inner.count == 0 => {}
                Some(inner) => {
                    ahead::into(self.memory, inner);
                    // Nothing is kept for a last field, so a list takes no room.
                    if fields.count > 0 {
                        ahead::below(self.memory, fields.address, 1);
                        self.pending.push((fields, depth));
                    }
                    (fields, depth) = (inner, depth + 1);
                }
            }
        }
    }

    /// The sizes of what was counted since the last call.
    pub fn take_sizes(&mut self) -> Sizes {
        let tags = (0..=u8::MAX).zip(std::mem::replace(&mut self.tags, [(0, 0); 256]));
        let tags = tags.map(|(tag, (count, words))| Tag::new(tag, count, words));
        Sizes::new(tags, std::mem::take(&mut self.depth) as i64)
    }

    /// Counts a block if it is new, and returns its fields to visit. `None` if it is no block.
    #[inline]
    fn enter(&mut self, mut block: u64, depth: u64) -> Option<Fields> {
        let mut slot = self.memory.slot(block.wrapping_sub(8))?;
        if Header(*slot).tag() == INFIX_TAG {
            block = block.checked_sub(8 * Header(*slot).size())?;
            slot = self.memory.slot(block.wrapping_sub(8))?;
        }
        let header = Header(*slot);
        let nothing = Fields { address: block, count: 0 };
        if header.0 & COUNTED != 0 {
            return Some(nothing);
        }
        if !header.is_valid() || header.tag() == INFIX_TAG {
            return None;
        }
        if depth >= self.depth_limit {
            self.depth_limit_reached = true;
            return Some(nothing);
        }
        *slot |= COUNTED;
        let (count, words) = &mut self.tags[usize::from(header.tag())];
        *count += 1;
        *words = words.saturating_add(header.size() as i64);
        self.depth = self.depth.max(depth);

        let first = match header.tag() {
            CONTINUATION_TAG | NO_SCAN_TAG.. => return Some(nothing),
            // Code pointers come first; the second word says where the environment begins.
            CLOSURE_TAG => self.memory.word(block.wrapping_add(8))? << 8 >> 9,
            _ => 0,
        };
        let count = header.size().checked_sub(first)?;
        Some(Fields { address: block.wrapping_add(8 * first), count })
    }

    #[cold]
    fn note_invalid(&mut self) -> Result<(), Halt> {
        if self.memory.is_full() {
            return Err(Halt::MemoryLimit);
        }
        self.invalid_pointers += 1;
        if self.stop_at_invalid { Err(Halt::Invalid) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests;
