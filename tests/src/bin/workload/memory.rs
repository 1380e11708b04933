//! Behaviours that use memory.

use std::fs::File;
use std::num::NonZeroUsize;
use std::path::Path;
use std::ptr::NonNull;

use nix::sys::mman::{MapFlags, MmapAdvise, ProtFlags, madvise, mmap, mmap_anonymous, munmap};
use serde_json::json;
use tally_tests::Usage;

use crate::basics::{fork, ready, timed};

/// Every supported machine's tests use 4 KiB pages.
pub const PAGE: usize = 4096;

/// A mapping in which a store to each page is one fault.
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

    /// Maps the whole of a file.
    pub fn of_file(file: &File, flags: MapFlags) -> Self {
        let bytes = file.metadata().unwrap().len() as usize;
        let length = NonZeroUsize::new(bytes).expect("a size above zero");
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks an unused address, and the advice changes no contents.
        unsafe {
            let start = mmap(None, length, access, flags, file, 0).expect("map a file");
            madvise(start, bytes, MmapAdvise::MADV_RANDOM).expect("turn read-ahead off");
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
        touch(self.bytes());
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any longer.
        unsafe { munmap(self.start, self.bytes) }.expect("unmap memory");
    }
}

fn touch(bytes: &mut [u8]) {
    bytes.iter_mut().step_by(PAGE).for_each(|byte| *byte = 1);
    std::hint::black_box(bytes);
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

/// Stores to each page of a private mapping of the file, which stays as it was.
pub fn touch_file(path: &Path) -> std::io::Result<()> {
    Region::of_file(&File::open(path)?, MapFlags::MAP_PRIVATE).touch();
    Ok(())
}

pub fn touch_heap(pages: usize) {
    // SAFETY: the bytes below the new break are ours; the allocator copes with a break that moves.
    touch(unsafe {
        let start = libc::sbrk((pages * PAGE) as libc::intptr_t);
        assert_ne!(start as isize, -1, "the heap cannot grow");
        libc::madvise(start, pages * PAGE, libc::MADV_NOHUGEPAGE);
        std::slice::from_raw_parts_mut(start.cast(), pages * PAGE)
    });
}

pub fn touch_stack(pages: usize) {
    let mut frame = [0; PAGE];
    if pages > 1 {
        touch_stack(pages - 1);
    }
    touch(&mut frame);
}
