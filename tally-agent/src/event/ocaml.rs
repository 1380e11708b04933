//! What an OCaml program's garbage collector did.

use super::{Text, Timestamp, sparse};

sparse! {
    /// Garbage collection over a period. A collection counts once, however many domains log it.
    pub struct Gc {
        /// Minor collections.
        pub minor_collections: Option<u64>,
        /// Completed major cycles.
        pub major_collections: Option<u64>,
        /// Bytes allocated in the minor heaps.
        pub minor_allocated_bytes: Option<u64>,
        /// Bytes promoted to the major heap.
        pub promoted_bytes: Option<u64>,
        /// Time in the collector, summed over domains.
        pub gc_ns: Option<u64>,
        /// The median pause.
        pub pause_p50_ns: Option<u64>,
        /// The 99th percentile of pauses.
        pub pause_p99_ns: Option<u64>,
        /// The longest pause.
        pub pause_max_ns: Option<u64>,
        /// When the longest pause began.
        pub pause_max_time: Option<Timestamp>,
        /// The size of the major heap, as last logged.
        pub heap_bytes: Option<u64>,
        /// Live data in the major heap, as last logged.
        pub live_bytes: Option<u64>,
        /// Domains that logged events.
        pub domains: Option<u64>,
        /// Ring words that were overwritten before they were read.
        pub lost_words: Option<u64>,
        /// The figures miss events of the period.
        pub partial: bool,
    }
}

sparse! {
    /// One OCaml process's garbage collection during one sample interval.
    pub struct GcInterval {
        /// The process's `id`.
        pub id: Option<Text>,
        /// The process.
        pub pid: u32,
        /// Its name.
        pub comm: Text,
        /// Its systemd unit.
        pub unit: Option<Text>,
        /// Its innermost container.
        pub container_id: Option<Text>,
        /// The interval's figures.
        pub gc: Gc,
    }
}
