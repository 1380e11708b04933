//! Address spaces and their mappings.

use core::ffi::c_void;

use aya_ebpf::helpers::generated as helper;
use tally_common::layout::Field;
use tally_common::message::{Fault, Site};

use super::path::Path;
use super::{Task, Typed};
use crate::maps::setting;

/// How far below the stack a fault is taken to be growing it.
const STACK_GROWTH_BYTES: u64 = 1 << 20;

/// An `mm_struct`.
#[derive(Clone, Copy)]
pub struct Memory(Typed);

/// Where an address lies.
pub struct Mapping {
    pub site: Site,
    pub offset: u64,
    pub file: Path,
}

impl Task {
    #[inline(always)]
    pub fn memory(self) -> Option<Memory> {
        self.0.follow(Field::TaskMm).map(Memory)
    }

    /// Whether its address space is only on loan from its parent.
    #[inline(always)]
    pub fn is_in_vfork(self) -> bool {
        self.0.follow(Field::TaskVforkDone).is_some()
    }

    /// Finds the mapping of an address that this task, the current one, has faulted on.
    #[inline(always)]
    pub fn locate(self, address: u64) -> Mapping {
        let mut found = Mapping { site: Site::UNKNOWN, offset: Fault::NO_OFFSET, file: Path::NONE };
        let Some(Memory(mm)) = self.memory() else { return found };
        let heap_start: u64 = mm.read(Field::MmHeapStart);
        if (heap_start..mm.read(Field::MmHeapEnd)).contains(&address) {
            return Mapping { site: Site::HEAP, offset: address - heap_start, ..found };
        }
        if setting!(can_find_vma) == 0 {
            return found;
        }
        let stack_top: u64 = mm.read(Field::MmStackStart);
        let mut search = Search { address, stack_top, found };
        let (task, callback) = (self.0.0.as_ptr().cast(), visit_mapping as *mut c_void);
        // SAFETY: the callback has the signature that the helper calls, and `search` outlives it.
        unsafe { helper::bpf_find_vma(task, address, callback, (&raw mut search).cast(), 0) };
        found = search.found;
        let stack_bytes = mm.read::<u64>(Field::MmStackPages) << (setting!(page_shift) & 63);
        let grows_stack = stack_top.wrapping_sub(address) < stack_bytes + STACK_GROWTH_BYTES;
        if found.site == Site::UNKNOWN && grows_stack {
            found.site = Site::STACK;
        }
        found
    }
}

struct Search {
    address: u64,
    stack_top: u64,
    found: Mapping,
}

extern "C" fn visit_mapping(_task: *mut u8, vma: *mut u8, search: &mut Search) -> u64 {
    let Some(vma) = Typed::new(vma) else { return 0 };
    let (start, end): (u64, u64) = (vma.read(Field::VmaStart), vma.read(Field::VmaEnd));
    let found = &mut search.found;
    found.offset = search.address - start;
    if let Some(file) = vma.follow(Field::VmaFile) {
        found.site = Site::FILE;
        found.offset += vma.read::<u64>(Field::VmaFilePage) << (setting!(page_shift) & 63);
        found.file = Path::of_file(file);
    } else {
        found.site =
            if (start..=end).contains(&search.stack_top) { Site::STACK } else { Site::ANON };
    }
    0
}

impl Memory {
    /// The kernel raises its high-water mark only when memory shrinks, so the present size counts
    /// too. Its cheap counters can be below 0.
    #[inline(always)]
    pub fn peak_pages(self) -> u64 {
        let pages = |field| self.0.read::<i64>(field).max(0) as u64;
        let now =
            pages(Field::MmFilePages) + pages(Field::MmAnonPages) + pages(Field::MmShmemPages);
        now.max(self.0.read(Field::MmPeakPages))
    }

    #[inline(always)]
    pub fn exe(self) -> Option<Path> {
        self.0.follow(Field::MmExe).map(Path::of_file)
    }

    /// An unlinked name is out of the hash table. So is a memfd's, but that is its own parent.
    #[inline(always)]
    pub fn exe_is_unlinked(self) -> bool {
        let Some(file) = self.0.follow(Field::MmExe) else { return false };
        let Some(dentry) = file.follow(Field::FileDentry) else { return false };
        dentry.read::<u64>(Field::DentryHashed) == 0
            && dentry.read::<u64>(Field::DentryParent) != dentry.address()
    }

    /// The user address and length of the arguments. The environment lies beyond.
    #[inline(always)]
    pub fn arguments(self) -> (u64, u64) {
        let start: u64 = self.0.read(Field::MmArgStart);
        (start, self.0.read::<u64>(Field::MmArgEnd).saturating_sub(start))
    }
}
