//! Who a process was.

use std::sync::Arc;

use super::{Text, Timestamp, sparse};

sparse! {
    /// Who a process is.
    pub struct Identity {
        /// Unique across pid reuse and reboots: boot id, pid and start time. `snapshot` has none.
        pub id: Option<Text>,
        /// The process id, as the host sees it.
        pub pid: u32,
        /// The pid of the process that forked it.
        pub ppid: Option<u32>,
        /// The `id` of the process that forked it.
        pub parent_id: Option<Text>,
        /// The name of the process that forked it.
        pub parent_comm: Option<Text>,
        /// Its pid inside a nested pid namespace.
        pub ns_pid: Option<u32>,
        /// The real user id.
        pub uid: Option<u32>,
        /// The real group id.
        pub gid: Option<u32>,
        /// The host's name for `uid`.
        pub user: Option<Text>,
        /// The kernel's name for the main thread.
        pub comm: Text,
        /// The path of the program file.
        pub exe: Option<Text>,
        /// The program file had been unlinked.
        pub exe_deleted: bool,
        /// The arguments at the last exec, with secrets masked.
        pub argv: Option<Arc<[Text]>>,
        /// `argv` is a prefix of the real arguments.
        pub argv_truncated: bool,
        /// It never ran exec, so `exe` and `argv` are its parent's.
        pub forked: bool,
        /// The working directory at the last exec.
        pub cwd: Option<Text>,
        #[serde(flatten)]
        pub placement: Placement,
        /// When it was forked.
        pub start_time: Option<Timestamp>,
        /// It is older than the agent.
        pub preexisting: bool,
    }
}

sparse! {
    /// A cgroup, and what follows from its path.
    #[derive(Eq, Hash)]
    pub struct Placement {
        /// The path of its cgroup.
        pub cgroup: Option<Text>,
        /// The innermost container's id.
        pub container_id: Option<Text>,
        /// The outermost Kubernetes pod's uid.
        pub pod_uid: Option<Text>,
        /// The systemd unit.
        pub unit: Option<Text>,
    }
}
