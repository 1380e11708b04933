//! What a process cost.

use super::sparse;

sparse! {
    /// A process's own costs so far: all threads summed, children excluded.
    pub struct Counters {
        /// Time since it was forked.
        pub wall_ns: Option<u64>,
        /// Time on a CPU.
        pub cpu_ns: Option<u64>,
        /// CPU time since its previous record, or since the agent attached.
        pub cpu_delta_ns: Option<u64>,
        /// The part of `cpu_ns` in user mode, split as the kernel splits it.
        pub user_ns: Option<u64>,
        /// The rest of `cpu_ns`.
        pub system_ns: Option<u64>,
        /// Time spent runnable, waiting for a CPU.
        pub runqueue_wait_ns: Option<u64>,
        /// The greatest resident size of the last program image.
        pub peak_rss_bytes: Option<u64>,
        /// Page faults served without waiting for storage.
        pub minor_faults: Option<u64>,
        /// Page faults that waited.
        pub major_faults: Option<u64>,
        /// User-mode writes to present, write-protected pages.
        pub cow_faults: Option<u64>,
        /// Times it gave up the CPU.
        pub voluntary_switches: Option<u64>,
        /// Times it was preempted.
        pub involuntary_switches: Option<u64>,
        /// Bytes fetched from storage.
        pub read_bytes: Option<u64>,
        /// Bytes sent to storage.
        pub write_bytes: Option<u64>,
        /// Bytes passed through read system calls.
        pub read_chars: Option<u64>,
        /// Bytes passed through write system calls.
        pub write_chars: Option<u64>,
        /// Threads ever started, the first included.
        pub threads: Option<u64>,
        /// Time spent waiting, where delay accounting is on.
        pub delays: Option<Delays>,
    }
}

sparse! {
    /// Time spent waiting, by cause.
    pub struct Delays {
        /// For block I/O.
        pub blkio_ns: Option<u64>,
        /// For pages to come back from swap.
        pub swapin_ns: Option<u64>,
        /// For memory to be reclaimed.
        pub reclaim_ns: Option<u64>,
        /// For pages that had only just been evicted.
        pub thrashing_ns: Option<u64>,
        /// For memory to be compacted.
        pub compact_ns: Option<u64>,
        /// For write-protected pages to be copied.
        pub wpcopy_ns: Option<u64>,
        /// For interrupt handlers.
        pub irq_ns: Option<u64>,
    }
}

/// What no record measured stays absent.
pub fn add(sum: &mut Option<u64>, term: Option<u64>) {
    if let Some(term) = term {
        *sum = Some(sum.unwrap_or(0).saturating_add(term));
    }
}

/// Adds the named fields. The pattern is exhaustive, so a new counter cannot be forgotten.
macro_rules! add_fields {
    ($sum:expr, $terms:expr, $type:ident { $($field:ident)* } except { $($other:ident)* }) => {
        let $type { $($field,)* $($other: _,)* } = $terms;
        $(add(&mut $sum.$field, *$field);)*
    };
}

impl Counters {
    /// Adds what any record of a process contributes: its new CPU time, and its peak.
    pub fn add_interval(&mut self, terms: &Self) {
        self.peak_rss_bytes = self.peak_rss_bytes.max(terms.peak_rss_bytes);
        add(&mut self.cpu_delta_ns, terms.cpu_delta_ns);
    }

    /// Adds the counters that run from birth.
    pub fn add_lifetime(&mut self, terms: &Self) {
        add_fields!(self, terms, Counters {
            wall_ns cpu_ns user_ns system_ns runqueue_wait_ns minor_faults major_faults cow_faults
            voluntary_switches involuntary_switches read_bytes write_bytes read_chars write_chars
            threads
        } except { cpu_delta_ns peak_rss_bytes delays });
        if let Some(terms) = &terms.delays {
            let sum = self.delays.get_or_insert_default();
            add_fields!(sum, terms, Delays {
                blkio_ns swapin_ns reclaim_ns thrashing_ns compact_ns wpcopy_ns irq_ns
            } except {});
        }
    }
}
