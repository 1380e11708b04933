//! A process's memory and its page faults.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Text, sparse};

sparse! {
    /// Sums over a process's mappings.
    pub struct Smaps {
        /// Resident bytes, each page divided among the processes that share it.
        pub pss_bytes: u64,
        /// Resident bytes that no other process shares.
        pub uss_bytes: u64,
        /// Resident bytes.
        pub rss_bytes: u64,
        /// Bytes in swap.
        pub swap_bytes: u64,
        /// Mapped bytes.
        pub vss_bytes: u64,
        /// In an `exit`: how long before it these were read.
        pub age_ns: Option<u64>,
    }
}

sparse! {
    /// Where a process took page faults.
    pub struct FaultSite {
        /// A file path, `[heap]`, `[stack]`, `[anon]` or `[unknown]`.
        pub mapping: Text,
        /// The number of faults, estimated from samples.
        pub faults: u64,
    }
}

sparse! {
    /// One sampled page fault, or one major fault.
    pub struct Fault {
        /// The process's `id`.
        pub id: Text,
        /// The process.
        pub pid: u32,
        /// The thread.
        pub tid: u32,
        /// The CPU that took the fault.
        pub cpu: u32,
        /// What the thread tried to do, where the kernel tells.
        pub access: Option<Access>,
        /// The fault had to wait.
        pub major: bool,
        /// A file path, `[heap]`, `[stack]`, `[anon]` or `[unknown]`.
        pub mapping: Text,
        /// The offset in bytes into the file, or else into the mapping.
        pub offset: Option<u64>,
        /// How many faults this one stands for.
        pub weight: u64,
    }
}

/// The kind of memory access that faulted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
    Exec,
}
