//! Asks the CPU for the blocks that a walk will come to next. In a large map or table, nearly every
//! block is a cache miss, and these hints let the misses overlap. They never change a result.

use super::{Fields, Header, Memory, NO_SCAN_TAG};

/// How many of a block's fields are looked at.
const FIELDS: u64 = 4;
/// How many levels below an array's items are asked for, and how many items apart.
const LEVELS: u64 = 3;
const STRIDE: u64 = 4;

/// On entering a block: the blocks that it points to.
#[inline]
pub fn into(memory: &impl Memory, fields: Fields) {
    for index in 0..fields.count.min(FIELDS) {
        at(memory, fields.address.wrapping_add(8 * index));
    }
}

/// Within an array: the items to come, the nearer the deeper.
#[inline]
pub fn along(memory: &impl Memory, rest: Fields) {
    if rest.count > LEVELS * STRIDE {
        for level in 0..LEVELS {
            below(memory, rest.address.wrapping_add(8 * STRIDE * (LEVELS - level)), level);
        }
    }
}

/// The blocks that lie `level` pointers below a field's own. Those above were asked for earlier.
#[inline]
pub fn below(memory: &impl Memory, field: u64, level: u64) {
    if level == 0 {
        at(memory, field);
    } else if let Some((block, &header)) = target(memory, field)
        && Header(header).tag() < NO_SCAN_TAG
    {
        for index in 0..Header(header).size().min(FIELDS) {
            below(memory, block.wrapping_add(8 * index), level - 1);
        }
    }
}

#[inline]
fn at(memory: &impl Memory, field: u64) {
    if let Some((_, header)) = target(memory, field) {
        // A small block often runs into the next cache line.
        let header: *const u64 = header;
        prefetch(header);
        prefetch(header.wrapping_add(FIELDS as usize));
    }
}

/// The block that a field points to, and its header.
#[inline]
fn target(memory: &impl Memory, field: u64) -> Option<(u64, &u64)> {
    let block = *memory.peek(field).filter(|&&value| value & 1 == 0)?;
    Some((block, memory.peek(block.wrapping_sub(8))?))
}

#[inline]
fn prefetch(word: *const u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch(word.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) word, options(nostack, readonly));
    }
}
