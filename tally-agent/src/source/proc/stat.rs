//! /proc/PID/stat.

use std::io;
use std::path::Path;

use super::{read_whole, table};
use crate::event::Text;

/// The fields of `stat` that tally uses. Counters cover all threads, ended ones too.
#[derive(Clone, Debug, PartialEq)]
pub struct Stat {
    pub pid: u32,
    pub comm: Text,
    /// The main thread has exited; others may live on.
    pub is_zombie: bool,
    pub ppid: u32,
    pub is_kernel_thread: bool,
    /// It has not run exec since it was forked.
    pub forked: bool,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub has_reaped_children: bool,
    /// Those that have not been reaped.
    pub threads: u64,
    /// When it was forked, since boot.
    pub start_ticks: u64,
    /// The size of its arguments at exec. The kernel tells only those who may trace it.
    pub argv_bytes: Option<u64>,
}

impl Stat {
    pub(super) fn read(folder: &Path) -> io::Result<Self> {
        Self::parse(&read_whole(&folder.join("stat"))?).ok_or_else(super::gone)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        // The name may hold anything, parentheses included.
        let (open, close) = (memchr::memchr(b'(', text)?, memchr::memrchr(b')', text)?);
        let fields: Vec<_> =
            str::from_utf8(&text[close + 1..]).ok()?.split_ascii_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let has_flag = |flag: i32| Some(field(9)? & flag as u64 != 0);
        Some(Self {
            pid: table::numbers(&text[..open]).next()? as u32,
            comm: String::from_utf8_lossy(text.get(open + 1..close)?).into(),
            is_zombie: matches!(*fields.first()?, "Z" | "X"),
            ppid: field(4)? as u32,
            is_kernel_thread: has_flag(libc::PF_KTHREAD)?,
            forked: has_flag(libc::PF_FORKNOEXEC)?,
            minor_faults: field(10)?,
            major_faults: field(12)?,
            has_reaped_children: field(11)? > 0,
            threads: field(20)?,
            start_ticks: field(22)?,
            argv_bytes: field(49)?.checked_sub(field(48)?).filter(|&bytes| bytes > 0),
        })
    }
}
