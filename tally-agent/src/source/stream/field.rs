//! The fields of a record that reports use.

macro_rules! fields {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $json:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in a record.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $json,)* }
            }
        }
    };
}

fields! {
    /// A field that holds text.
    Label {
        Host = "host",
        RunId = "run_id",
        Id = "id",
        ParentId = "parent_id",
        ParentComm = "parent_comm",
        User = "user",
        Comm = "comm",
        Exe = "exe",
        Cgroup = "cgroup",
        ContainerId = "container_id",
        PodUid = "pod_uid",
        Unit = "unit",
        SignalName = "signal_name",
        Stage = "stage",
        What = "what",
        Reason = "reason",
        Since = "since",
    }
}

fields! {
    /// A field that holds a whole number, or a flag as 0 or 1.
    Number {
        // The counters that add up over processes come first, and end with those inside `delays`.
        WallNs = "wall_ns",
        UserNs = "user_ns",
        SystemNs = "system_ns",
        RunqueueWaitNs = "runqueue_wait_ns",
        MinorFaults = "minor_faults",
        MajorFaults = "major_faults",
        CowFaults = "cow_faults",
        VoluntarySwitches = "voluntary_switches",
        InvoluntarySwitches = "involuntary_switches",
        ReadBytes = "read_bytes",
        WriteBytes = "write_bytes",
        ReadChars = "read_chars",
        WriteChars = "write_chars",
        Threads = "threads",
        BlkioNs = "blkio_ns",
        SwapinNs = "swapin_ns",
        ReclaimNs = "reclaim_ns",
        ThrashingNs = "thrashing_ns",
        CompactNs = "compact_ns",
        WpcopyNs = "wpcopy_ns",
        IrqNs = "irq_ns",
        CpuNs = "cpu_ns",
        CpuDeltaNs = "cpu_delta_ns",
        PeakRssBytes = "peak_rss_bytes",
        RssBytes = "rss_bytes",
        SampleIntervalNs = "sample_interval_ns",
        Seq = "seq",
        Pid = "pid",
        Uid = "uid",
        ExitCode = "exit_code",
        Signal = "signal",
        Count = "count",
        Failed = "failed",
        OomKills = "oom_kills",
        OomKilled = "oom_killed",
        Preexisting = "preexisting",
    }
}

impl Number {
    /// The counters that add up over processes.
    pub const SUMMED: &[Self] = Self::ALL.split_at(Self::CpuNs as usize).0;
    /// Those of them that a record keeps inside `delays`.
    pub const DELAYS: &[Self] = Self::SUMMED.split_at(Self::BlkioNs as usize).1;
}
