//! Whose a process is, and how much memory it has, from /proc/PID/status.

use std::io;

use super::{Proc, gone, read_whole, table};

pub struct Owner {
    /// The real user id.
    pub uid: u32,
    /// The process's pid in its own namespace.
    pub own_pid: u32,
    /// Resident, swapped and in huge pages.
    pub held_bytes: u64,
}

impl Proc {
    /// This takes none of the locks that the process can hold.
    pub fn owner(&self, pid: u32) -> io::Result<Owner> {
        let status = read_whole(&self.folder(pid).join("status"))?;
        let [uids, pids] = table::values(&status, ["Uid", "NSpid"]);
        let uid = uids.and_then(|uids| table::numbers(uids).next()).ok_or_else(gone)? as u32;
        let own_pid = pids.and_then(|pids| table::numbers(pids).last()).map_or(pid, |it| it as u32);
        let held = table::sizes(&status, ["VmRSS", "VmSwap", "HugetlbPages"]);
        Ok(Owner { uid, own_pid, held_bytes: held.into_iter().flatten().sum() })
    }
}
