//! What the probes send. Times are nanoseconds on the boot clock.
//!
//! A message is a header and then text. A path in that text is
//! its names from the last to the first, each ended by a NUL. An empty name stands for the root.

use bytemuck::{Pod, Zeroable};

/// The most bytes of arguments that are captured.
pub const MAX_ARGV: usize = 4096;
/// The longest path that is captured.
pub const MAX_PATH: usize = 4096;
/// The most names and mount points in a path that is captured.
pub const MAX_PATH_DEPTH: usize = 128;
/// The deepest cgroup that is named or recognised as in scope.
pub const MAX_CGROUP_DEPTH: usize = 64;

/// Declares a newtype over `u32` with named values, since an enum cannot be read from any bytes.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $code:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            $($(#[$about])* pub const $code: Self = Self($value);)*
        }
    };
}

codes! {
    /// Which header a message in the lifecycle ring has.
    Kind {
        /// A [`Fork`].
        FORK = 1,
        /// An [`Image`], at exec.
        EXEC = 2,
        /// An [`Image`] read at exit, of a process whose exec was not seen.
        LATE_IMAGE = 3,
        /// A [`Report`] of a process that has ended.
        EXIT = 4,
        /// A [`Report`] without text, of a process that left the scope and has ended.
        EXIT_OUT_OF_SCOPE = 5,
    }
}

/// Tells a process from every other of the same boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct ProcessKey {
    pub start_ns: u64,
    pub pid: u64,
}

/// A task's name, padded with NULs.
pub type Comm = [u64; 2];

/// A process has been forked, and so has its parent's program.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fork {
    pub kind: Kind,
    pub _padding: u32,
    pub child: ProcessKey,
    pub parent: ProcessKey,
    pub exec_id: u64,
}

/// The program that a process runs. The text is the exe's path, the cwd's path and the arguments.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Image {
    pub kind: Kind,
    /// 0 where the path could not be captured.
    pub exe_length: u32,
    pub cwd_length: u32,
    /// The length of all the arguments, which may be more than was captured.
    pub full_argv_length: u32,
    pub process: ProcessKey,
    /// The kernel's count of execs, which a child inherits. It tells whose image this is.
    pub exec_id: u64,
}

/// The counters that the kernel keeps per thread, as indexes into [`Usage`].
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    CpuNs,
    /// Sampled at ticks, so good only as a ratio to `SystemTicksNs`.
    UserTicksNs,
    SystemTicksNs,
    RunqueueWaitNs,
    MinorFaults,
    MajorFaults,
    VoluntarySwitches,
    InvoluntarySwitches,
    ReadBytes,
    WriteBytes,
    ReadChars,
    WriteChars,
    BlkioDelayNs,
    SwapinDelayNs,
    ReclaimDelayNs,
    ThrashingDelayNs,
    CompactDelayNs,
    WpcopyDelayNs,
    IrqDelayNs,
    /// Threads forked while delay accounting was off.
    ThreadsWithoutDelays,
}

pub type Usage = [u64; Counter::ThreadsWithoutDelays as usize + 1];

/// What is taken from a process's main thread, which may be freed before the others end.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Persona {
    pub comm: Comm,
    pub exec_id: u64,
    pub uid: u32,
    pub gid: u32,
    pub never_execed: u32,
    pub wait_status: u32,
}

/// What the probes keep for each live process.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Account {
    pub process: ProcessKey,
    pub parent: ProcessKey,
    pub parent_comm: Comm,
    pub persona: Persona,
    /// The sum over threads that have ended.
    pub usage: Usage,
    /// Their CPU time that no sample has counted.
    pub unreported_cpu_ns: u64,
    pub peak_rss_pages: u64,
    pub cow_faults: u64,
    pub threads_started: u64,
    /// 0 in the host's pid namespace.
    pub ns_pid: u32,
    /// It was found running: its fork was not seen, and so neither were all its threads.
    pub found: u32,
    pub exe_deleted: u32,
    /// Whether the probes have sent, or tried to send, its present image.
    pub described: u32,
}

/// The state of a process. The text is its cgroup's path.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    pub kind: Kind,
    pub oom_marked: u32,
    pub time_ns: u64,
    /// The user and system times that the kernel last showed, below which it never goes.
    pub shown_user_ns: u64,
    pub shown_system_ns: u64,
    pub account: Account,
}

/// One live thread, in a census of them all. The text is its cgroup's path.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Thread {
    pub report: Report,
    /// The thread's own counters.
    pub usage: Usage,
    /// Its CPU time since the last census, and its ended siblings' unreported time.
    pub cpu_delta_ns: u64,
    /// A census is a stream, so unlike a ring it does not tell where a message ends.
    pub text_length: u64,
}

codes! {
    /// The kind of mapping in which a fault fell.
    Site {
        UNKNOWN = 0,
        FILE = 1,
        HEAP = 2,
        STACK = 3,
        ANON = 4,
    }
}

codes! {
    /// What a faulting thread tried to do.
    Access {
        UNKNOWN = 0,
        READ = 1,
        WRITE = 2,
        EXEC = 3,
    }
}

/// A sampled or major page fault. The text is the path of a [`Site::FILE`].
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Fault {
    pub process: ProcessKey,
    pub time_ns: u64,
    /// Into the file, or else into the mapping; [`Self::NO_OFFSET`] if that is not known.
    pub offset: u64,
    pub site: Site,
    pub access: Access,
    pub tid: u32,
    pub major: u32,
}

impl Fault {
    pub const NO_OFFSET: u64 = u64::MAX;
}
