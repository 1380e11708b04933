//! Address spaces.

use tally_common::layout::Field;

use super::path::TypedPath;
use super::{Task, Typed, peek};

/// An `mm_struct`.
#[derive(Clone, Copy)]
pub struct Memory(Typed);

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
}

impl Memory {
    /// The kernel raises its high-water mark only when memory shrinks, so the present size counts
    /// too. Its cheap counters can be below 0.
    #[inline(always)]
    pub fn peak_pages(self) -> u64 {
        // 6.1's verifier cannot follow a load into its array of `atomic_long_t`.
        let pages = |field| peek::<i64>(self.0.address(), field).max(0) as u64;
        let now =
            pages(Field::MmFilePages) + pages(Field::MmAnonPages) + pages(Field::MmShmemPages);
        now.max(self.0.read(Field::MmPeakPages))
    }

    #[inline(always)]
    pub fn exe(self) -> Option<TypedPath> {
        TypedPath::read(self.0.follow(Field::MmExe)?, Field::FileMount, Field::FileDentry)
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
