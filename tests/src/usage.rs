//! The kernel's own account of a child.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde_json::{Value, json};

/// What `wait4` says of a child and of the descendants that it reaped, named as in the records.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub pid: u32,
    pub status: ExitStatus,
    pub user_ns: u64,
    pub system_ns: u64,
    pub peak_rss_bytes: u64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub voluntary_switches: u64,
    pub involuntary_switches: u64,
    pub write_bytes: u64,
}

impl Usage {
    /// Waits for the child `pid` to end, and reaps it.
    pub fn reap(pid: u32) -> Self {
        Self::wait4(pid, 0).expect("a blocking wait gives a child")
    }

    pub(crate) fn wait4(pid: u32, options: i32) -> Option<Self> {
        let mut status = 0;
        // SAFETY: `rusage` holds only integers, and both pointers outlive the call.
        let (reaped, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(pid as i32, &mut status, options, &mut usage), usage)
        };
        assert!(reaped >= 0, "wait4({pid}): {}", io::Error::last_os_error());
        let nanoseconds = |t: libc::timeval| (t.tv_sec * 1_000_000_000 + t.tv_usec * 1000) as u64;
        (reaped > 0).then(|| Self {
            pid,
            status: ExitStatus::from_raw(status),
            user_ns: nanoseconds(usage.ru_utime),
            system_ns: nanoseconds(usage.ru_stime),
            peak_rss_bytes: usage.ru_maxrss as u64 * 1024,
            minor_faults: usage.ru_minflt as u64,
            major_faults: usage.ru_majflt as u64,
            voluntary_switches: usage.ru_nvcsw as u64,
            involuntary_switches: usage.ru_nivcsw as u64,
            write_bytes: usage.ru_oublock as u64 * 512,
        })
    }

    pub fn cpu_ns(&self) -> u64 {
        self.user_ns + self.system_ns
    }

    pub fn to_json(&self) -> Value {
        json!({
            "pid": self.pid,
            "cpu_ns": self.cpu_ns(),
            "peak_rss_bytes": self.peak_rss_bytes,
            "minor_faults": self.minor_faults,
            "major_faults": self.major_faults,
        })
    }
}
