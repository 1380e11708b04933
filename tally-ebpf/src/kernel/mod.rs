//! Every read of kernel memory, at the offsets that the agent found in BTF.

mod cgroup;
mod mapping;
mod memory;
mod path;
mod task;

pub use mapping::Mapping;
pub use task::{Group, Tally, Task};

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use aya_ebpf::helpers::generated as helper;
use tally_common::layout::{Field, Layout};

use crate::maps::overridden;

#[unsafe(no_mangle)]
static LAYOUT: Layout = Layout::EMPTY;

#[inline(always)]
fn offset(field: Field) -> u32 {
    overridden(&LAYOUT.0[field as usize])
}

/// A pointer whose type the verifier knows, so that a read is a plain load.
#[derive(Clone, Copy, PartialEq)]
struct Typed(NonNull<u8>);

impl Typed {
    #[inline(always)]
    fn new(pointer: *mut u8) -> Option<Self> {
        NonNull::new(pointer).map(Self)
    }

    #[inline(always)]
    fn read<T: Copy>(self, field: Field) -> T {
        // SAFETY: the verifier checks the offset against the type, and a bad load gives 0.
        unsafe { self.0.byte_add(offset(field) as usize).cast::<T>().read_volatile() }
    }

    /// An optional field reads as 0 where it is missing; the agent then leaves it out.
    #[inline(always)]
    fn read_optional(self, field: Field) -> u64 {
        if offset(field) == Layout::ABSENT { 0 } else { self.read(field) }
    }

    #[inline(always)]
    fn follow(self, field: Field) -> Option<Self> {
        Self::new(self.read(field))
    }

    #[inline(always)]
    fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }
}

/// Reads through a helper, for addresses whose type the verifier cannot know. A bad one gives 0.
#[inline(always)]
fn peek<T: Copy>(address: u64, field: Field) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let source = address.wrapping_add(offset(field).into());
    // SAFETY: the helper checks the source and always fills `value`, which is plain integers.
    unsafe {
        helper::bpf_probe_read_kernel(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            source as _,
        );
        value.assume_init()
    }
}

/// One helper call verifies and runs faster than the byte loop that a large assignment becomes.
#[inline(always)]
pub fn copy<T: Copy>(to: &mut T, from: &T) {
    let (to, from) = (core::ptr::from_mut(to).cast(), core::ptr::from_ref(from).cast());
    // SAFETY: both are valid for a `T`.
    unsafe { helper::bpf_probe_read_kernel(to, size_of::<T>() as u32, from) };
}

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the helper takes no arguments.
    unsafe { helper::bpf_ktime_get_boot_ns() }
}

#[inline(always)]
pub fn current_cpu() -> u32 {
    // SAFETY: the helper takes no arguments.
    unsafe { helper::bpf_get_smp_processor_id() }
}
