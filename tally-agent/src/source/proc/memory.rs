//! A process's sizes: the kernel's running totals, and the page-table walk behind smaps.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use super::{Proc, gone, read_whole, table};
use crate::event::{Sample, Smaps};

/// Reading smaps holds the process's mmap lock for a time that grows with its resident pages.
/// At this size its own `mmap` calls wait well under 10 ms.
const MAX_WALKED_RSS_BYTES: u64 = 384 << 20;

/// Sparse, swapped and zero pages cost a walk too, and show only as page tables.
const MAX_WALKED_PAGE_TABLE_BYTES: u64 = 2 << 20;

/// The totals that the kernel keeps as it goes. Reading them never delays the process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sizes {
    pub rss_bytes: u64,
    pub vsize_bytes: u64,
    pub text_bytes: u64,
    pub data_bytes: u64,
    pub stack_bytes: u64,
    pub peak_rss_bytes: u64,
    pub page_table_bytes: u64,
}

impl Sizes {
    /// The process is too large for its smaps to be read unnoticed: set `smaps_skipped` instead.
    pub fn smaps_would_stall(&self) -> bool {
        self.rss_bytes > MAX_WALKED_RSS_BYTES || self.page_table_bytes > MAX_WALKED_PAGE_TABLE_BYTES
    }

    pub fn fill(&self, sample: &mut Sample) {
        sample.rss_bytes = Some(self.rss_bytes);
        sample.vsize_bytes = Some(self.vsize_bytes);
        sample.text_bytes = Some(self.text_bytes);
        sample.data_bytes = Some(self.data_bytes);
        sample.stack_bytes = Some(self.stack_bytes);
    }

    pub(super) fn parse(status: &[u8]) -> Option<Self> {
        let keys = ["VmRSS", "VmSize", "VmExe", "VmData", "VmStk", "VmHWM", "VmPTE"];
        let [rss, vsize, text, data, stack, peak, page_tables] = table::sizes(status, keys);
        Some(Self {
            rss_bytes: rss?,
            vsize_bytes: vsize?,
            text_bytes: text?,
            data_bytes: data?,
            stack_bytes: stack?,
            peak_rss_bytes: peak?,
            page_table_bytes: page_tables?,
        })
    }
}

impl Proc {
    pub fn sizes(&self, pid: u32) -> io::Result<Sizes> {
        self.through_live_thread(pid, |folder| {
            Sizes::parse(&read_whole(&folder.join("status"))?).ok_or_else(gone)
        })
    }

    /// The cheapest look at a process's size.
    pub fn rss_bytes(&self, pid: u32) -> io::Result<u64> {
        self.through_live_thread(pid, |folder| Ok(statm(folder)?.1))
    }

    /// Walks the process's page tables: ask [`Sizes::smaps_would_stall`] first.
    pub fn smaps(&self, pid: u32) -> io::Result<Smaps> {
        self.through_live_thread(pid, |folder| rollup(folder, statm(folder)?.0))
    }
}

/// Mapped and resident bytes.
fn statm(folder: &Path) -> io::Result<(u64, u64)> {
    let text = read_whole(&folder.join("statm"))?;
    let mut bytes = table::numbers(&text).map(|pages| pages * procfs::page_size());
    bytes.next().filter(|&mapped| mapped > 0).zip(bytes.next()).ok_or_else(gone)
}

pub(super) fn rollup(folder: &Path, vsize_bytes: u64) -> io::Result<Smaps> {
    let text = read_whole(&folder.join("smaps_rollup"))?;
    smaps_entry(&text, vsize_bytes + vsyscall_bytes(&text)).ok_or_else(gone)
}

/// Where the kernel has a vsyscall page, smaps lists it for every 64-bit process, but neither the
/// rollup nor `VmSize` counts it. The rollup starts with the range of the process's addresses.
fn vsyscall_bytes(rollup: &[u8]) -> u64 {
    static LISTED: LazyLock<bool> = LazyLock::new(|| {
        std::fs::read("/proc/self/maps").is_ok_and(|maps| maps.ends_with(b"[vsyscall]\n"))
    });
    let is_64_bit =
        rollup.split(|byte| b"- ".contains(byte)).nth(1).is_some_and(|end| end.len() > 8);
    if is_64_bit && *LISTED { procfs::page_size() } else { 0 }
}

/// The sizes of one mapping, or of the rollup.
pub(super) fn smaps_entry(text: &[u8], vss_bytes: u64) -> Option<Smaps> {
    let [pss, clean, dirty, rss, swap] =
        table::sizes(text, ["Pss", "Private_Clean", "Private_Dirty", "Rss", "Swap"]);
    Some(Smaps {
        pss_bytes: pss?,
        uss_bytes: clean? + dirty?,
        rss_bytes: rss?,
        swap_bytes: swap?,
        vss_bytes,
        age_ns: None,
    })
}
