//! Atomic operations on map values, which `core` does not offer for BPF.

use core::arch::asm;

pub trait Atomic {
    /// Reads what another CPU may be writing.
    fn get(&self) -> u64;
    /// Adds, wrapping, and returns the previous value.
    fn fetch_add(&mut self, amount: u64) -> u64;
    /// Stores, and returns the previous value.
    fn swap(&mut self, value: u64) -> u64;
}

/// The assembler knows these instructions only for newer CPU models than the linker targets, so
/// they are spelled as bytes: `r2 = atomic OPERATION(*(u64 *)r1, r2)`.
macro_rules! exchange {
    ($operation:literal, $place:expr, $operand:expr) => {{
        let mut value: u64 = $operand;
        // SAFETY: the place is a valid, aligned u64, and the instruction touches nothing else.
        unsafe {
            asm!(
                concat!(".byte 0xdb, 0x21, 0, 0, ", $operation, ", 0, 0, 0"),
                in("r1") core::ptr::from_mut($place),
                inout("r2") value,
            );
        }
        value
    }};
}

impl Atomic for u64 {
    #[inline(always)]
    fn get(&self) -> u64 {
        // SAFETY: a reference is valid and aligned.
        unsafe { core::ptr::read_volatile(self) }
    }

    #[inline(always)]
    fn fetch_add(&mut self, amount: u64) -> u64 {
        exchange!("0x01", self, amount)
    }

    #[inline(always)]
    fn swap(&mut self, value: u64) -> u64 {
        exchange!("0xe1", self, value)
    }
}
