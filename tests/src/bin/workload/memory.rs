//! Behaviours that use memory.

use std::num::NonZeroUsize;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap_anonymous, munmap};
use serde_json::json;
use tally_tests::Usage;

use crate::basics::{fork, ready, timed};

/// Every supported machine's tests use 4 KiB pages.
pub const PAGE: usize = 4096;

/// Private anonymous memory in small pages, so that each page is one fault.
pub struct Region {
    start: NonNull<libc::c_void>,
    bytes: usize,
}

impl Region {
    pub fn new(bytes: usize, flags: MapFlags) -> Self {
        let length = NonZeroUsize::new(bytes).expect("a size above zero");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks an unused address, and the advice changes no contents.
        unsafe {
            let start = mmap_anonymous(None, length, access, MapFlags::MAP_PRIVATE | flags);
            let start = start.expect("map memory");
            // A kernel without huge pages refuses this, and needs no telling.
            let _ = madvise(start, bytes, MmapAdvise::MADV_NOHUGEPAGE);
            Self { start, bytes }
        }
    }

    pub fn filled(bytes: usize) -> Self {
        let mut region = Self::new(bytes, MapFlags::empty());
        region.touch();
        region
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this long, initialised, and borrowed through `self`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.bytes) }
    }

    /// Stores to every page.
    pub fn touch(&mut self) {
        self.bytes().iter_mut().step_by(PAGE).for_each(|byte| *byte = 1);
        std::hint::black_box(self);
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any longer.
        unsafe { munmap(self.start, self.bytes) }.expect("unmap memory");
    }
}

pub fn faults(count: usize) {
    const BATCH: usize = 4096;
    let batches = (0..count).step_by(BATCH).map(|done| BATCH.min(count - done));
    timed(|| batches.for_each(|pages| drop(Region::filled(pages * PAGE))));
}

/// Prints the child's `wait4` figures, then the time taken.
pub fn write_after_fork(pages: usize) {
    let mut region = Region::filled(pages * PAGE);
    timed(|| println!("{}", Usage::reap(fork(|| region.touch())).to_json()));
}

pub fn hold(mebibytes: usize) {
    let _region = Region::filled(mebibytes << 20);
    ready(json!({ "mebibytes": mebibytes }));
}
