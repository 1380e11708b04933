//! Finds the mapping in which an address lies, by walking the address space's maple tree.
//!
//! `bpf_find_vma` would do it, but a fault hook runs with interrupts off, where that helper drops
//! its lock through an inter-processor interrupt, and it fails while another thread holds the lock.
//! The tree is made to be read under RCU alone, and what the walk finds is checked.

use tally_common::layout::{Field, Layout};
use tally_common::message::{Fault, Site};

use super::path::Path;
use super::{Task, Typed, offset, peek};
use crate::maps::setting;

/// How far below the stack a fault is taken to be growing it.
const STACK_GROWTH_BYTES: u64 = 1 << 20;
/// Enough for millions of mappings.
const MAX_TREE_HEIGHT: usize = 8;
// A pointer to a node carries the node's type in its low byte.
const NODE_ADDRESS: u64 = !0xff;
const LEAF: u64 = 1;
const BRANCH: u64 = 3;

pub struct Mapping {
    pub site: Site,
    pub offset: u64,
    pub file: Option<Path>,
}

impl Task {
    #[inline(always)]
    pub fn locate(self, address: u64) -> Mapping {
        let anonymous = |site, offset| Mapping { site, offset, file: None };
        let Some(mm) = self.0.follow(Field::TaskMm) else {
            return anonymous(Site::UNKNOWN, Fault::NO_OFFSET);
        };
        let heap_start: u64 = mm.read(Field::MmHeapStart);
        if (heap_start..mm.read(Field::MmHeapEnd)).contains(&address) {
            return anonymous(Site::HEAP, address - heap_start);
        }
        let (stack_top, page_shift) =
            (mm.read::<u64>(Field::MmStackStart), setting!(page_shift) & 63);
        let vma = find_vma(mm, address);
        let (start, end): (u64, u64) = (peek(vma, Field::VmaStart), peek(vma, Field::VmaEnd));
        if !(start..end).contains(&address) || peek::<u64>(vma, Field::VmaMm) != mm.address() {
            let stack_bytes = mm.read::<u64>(Field::MmStackPages) << page_shift;
            let grows_stack = stack_top.wrapping_sub(address) < stack_bytes + STACK_GROWTH_BYTES;
            return anonymous(
                if grows_stack { Site::STACK } else { Site::UNKNOWN },
                Fault::NO_OFFSET,
            );
        }
        match peek(vma, Field::VmaFile) {
            0 if (start..=end).contains(&stack_top) => anonymous(Site::STACK, address - start),
            0 => anonymous(Site::ANON, address - start),
            file => Mapping {
                site: Site::FILE,
                offset: address - start + (peek::<u64>(vma, Field::VmaFilePage) << page_shift),
                file: Some(Path::of_file_at(file)),
            },
        }
    }
}

/// The address of the `vm_area_struct`, or 0.
#[inline(never)]
fn find_vma(mm: Typed, address: u64) -> u64 {
    if offset(Field::MmTreeRoot) == Layout::ABSENT {
        return 0;
    }
    let mut entry: u64 = peek(mm.address(), Field::MmTreeRoot);
    for _ in 0..MAX_TREE_HEIGHT {
        let node = entry & NODE_ADDRESS;
        match entry >> 3 & 0xf {
            BRANCH => entry = child::<9>(node, address, Field::BranchPivots, Field::BranchSlots),
            LEAF => return child::<15>(node, address, Field::LeafPivots, Field::LeafSlots),
            _ => break,
        }
    }
    0
}

/// Each pivot is the last address of its slot, and the slot after them all takes the rest.
#[inline(always)]
fn child<const PIVOTS: usize>(node: u64, address: u64, pivots: Field, slots: Field) -> u64 {
    let pivots: [u64; PIVOTS] = peek(node, pivots);
    let slot = pivots.iter().position(|&last| address <= last).unwrap_or(PIVOTS);
    peek(node + 8 * slot as u64, slots)
}
