//! The records of one process: samples while it lives, and its exit.

use super::{Counters, FaultSite, Gc, Identity, Smaps, Text, sparse};

sparse! {
    /// A process has ended: written once, after its last thread.
    pub struct Exit {
        #[serde(flatten)]
        pub identity: Identity,
        #[serde(flatten)]
        pub counters: Counters,
        #[serde(flatten)]
        pub outcome: Outcome,
        /// Its smaps reading with the highest PSS.
        pub smaps: Option<Smaps>,
        /// A reading was skipped: it would have stalled the process, or passed the time budget.
        pub smaps_skipped: bool,
        /// The few mappings where it faulted most.
        pub fault_sites: Option<Vec<FaultSite>>,
        /// An OCaml program's garbage collection over its whole life.
        pub gc: Option<Gc>,
    }
}

sparse! {
    /// A live process, and its costs so far.
    pub struct Sample {
        #[serde(flatten)]
        pub identity: Identity,
        #[serde(flatten)]
        pub counters: Counters,
        /// Resident bytes.
        pub rss_bytes: Option<u64>,
        /// Mapped bytes.
        pub vsize_bytes: Option<u64>,
        /// The size of the program's code.
        pub text_bytes: Option<u64>,
        /// The size of its private writable mappings.
        pub data_bytes: Option<u64>,
        /// The size of the main thread's stack.
        pub stack_bytes: Option<u64>,
        /// Sums over its mappings.
        pub smaps: Option<Smaps>,
        /// The reading was skipped: it would have stalled the process, or passed the time budget.
        pub smaps_skipped: bool,
    }
}

sparse! {
    /// How a process ended.
    pub struct Outcome {
        /// The status it passed to `exit`.
        pub exit_code: Option<u8>,
        /// The signal that ended it.
        pub signal: Option<u8>,
        /// That signal's name.
        pub signal_name: Option<Text>,
        /// It dumped core.
        pub core_dumped: bool,
        /// The out-of-memory killer ended it.
        pub oom_killed: bool,
    }
}

impl Outcome {
    /// Decodes a status as `wait` returns it.
    pub fn from_wait_status(status: i32) -> Self {
        if !libc::WIFSIGNALED(status) {
            return Self { exit_code: Some(libc::WEXITSTATUS(status) as u8), ..Self::default() };
        }
        let signal = libc::WTERMSIG(status);
        Self {
            signal: Some(signal as u8),
            signal_name: Some(signal_name(signal)),
            core_dumped: libc::WCOREDUMP(status),
            ..Self::default()
        }
    }

    /// SIGPIPE is how pipelines normally end, so it is no failure.
    pub fn failed(&self) -> bool {
        self.exit_code.is_some_and(|code| code != 0)
            || self.signal.is_some_and(|signal| i32::from(signal) != libc::SIGPIPE)
    }
}

/// Real-time signals are counted from 34, as `kill` and systemd count them, whatever our own libc.
fn signal_name(signal: i32) -> Text {
    match (nix::sys::signal::Signal::try_from(signal), signal - 34) {
        (Ok(named), _) => Text::new_static(named.as_str()),
        (_, 0) => Text::new_static("SIGRTMIN"),
        (_, above @ 1..) => format!("SIGRTMIN+{above}").into(),
        _ => format!("SIG{signal}").into(),
    }
}
