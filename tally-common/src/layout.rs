//! The kernel fields that the probes read. The agent finds their offsets in the running kernel's
//! BTF, so that one probe object serves every kernel.

use bytemuck::{Pod, Zeroable};

/// Where to find a field in BTF.
pub struct Wanted {
    pub field: Field,
    pub structure: &'static str,
    /// The member's path; kernels that spell it differently get one each.
    pub paths: &'static [&'static str],
    /// How many bytes the probes read there. `None` if they only take its address.
    pub size: Option<u32>,
    /// Without it the agent cannot start.
    pub required: bool,
}

macro_rules! fields {
    ($($structure:literal { $($need:ident $field:ident: $size:tt = $($path:literal)|+,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($($field,)*)* }

        pub const WANTED: &[Wanted] = &[$($(Wanted {
            field: Field::$field,
            structure: $structure,
            paths: &[$($path),+],
            size: fields!(@size $size),
            required: fields!(@need $need),
        },)*)*];
    };
    (@size _) => { None };
    (@size $bytes:literal) => { Some($bytes) };
    (@need required) => { true };
    (@need optional) => { false };
}

fields! {
    "task_struct" {
        required TaskState: 4 = "__state",
        required TaskFlags: 4 = "flags",
        required TaskTid: 4 = "pid",
        required TaskTgid: 4 = "tgid",
        required TaskPid: 8 = "thread_pid",
        required TaskComm: 16 = "comm",
        required TaskStart: 8 = "start_boottime",
        required TaskExecId: 8 = "self_exec_id",
        required TaskExitState: 4 = "exit_state",
        required TaskExitCode: 4 = "exit_code",
        required TaskLeader: 8 = "group_leader",
        required TaskParent: 8 = "real_parent",
        required TaskSignal: 8 = "signal",
        required TaskMm: 8 = "mm",
        required TaskFs: 8 = "fs",
        required TaskCred: 8 = "real_cred",
        required TaskCgroups: 8 = "cgroups",
        required TaskVforkDone: 8 = "vfork_done",
        required TaskRuntime: 8 = "se.sum_exec_runtime",
        required TaskUtime: 8 = "utime",
        required TaskStime: 8 = "stime",
        required TaskMinorFaults: 8 = "min_flt",
        required TaskMajorFaults: 8 = "maj_flt",
        required TaskVoluntary: 8 = "nvcsw",
        required TaskInvoluntary: 8 = "nivcsw",
        optional TaskRunDelay: 8 = "sched_info.run_delay",
        optional TaskReadBytes: 8 = "ioac.read_bytes",
        optional TaskWriteBytes: 8 = "ioac.write_bytes",
        optional TaskReadChars: 8 = "ioac.rchar",
        optional TaskWriteChars: 8 = "ioac.wchar",
        optional TaskDelays: 8 = "delays",
    }
    "task_delay_info" {
        optional DelayBlkio: 8 = "blkio_delay",
        optional DelaySwapin: 8 = "swapin_delay",
        optional DelayReclaim: 8 = "freepages_delay",
        optional DelayThrashing: 8 = "thrashing_delay",
        optional DelayCompact: 8 = "compact_delay",
        optional DelayWpcopy: 8 = "wpcopy_delay",
        optional DelayIrq: 8 = "irq_delay",
    }
    "signal_struct" {
        required SignalLive: 4 = "live.counter",
        required SignalThreads: 4 = "nr_threads",
        required SignalFlags: 4 = "flags",
        required SignalExitCode: 4 = "group_exit_code",
        required SignalExecTask: 8 = "group_exec_task" | "group_exit_task",
        required SignalOomMm: 8 = "oom_mm",
        required SignalRuntime: 8 = "sum_sched_runtime",
        required SignalUtime: 8 = "utime",
        required SignalStime: 8 = "stime",
        required SignalMinorFaults: 8 = "min_flt",
        required SignalMajorFaults: 8 = "maj_flt",
        required SignalVoluntary: 8 = "nvcsw",
        required SignalInvoluntary: 8 = "nivcsw",
        required SignalBlocksIn: 8 = "inblock",
        required SignalBlocksOut: 8 = "oublock",
        optional SignalShownUtime: 8 = "prev_cputime.utime",
        optional SignalShownStime: 8 = "prev_cputime.stime",
    }
    "mm_struct" {
        required MmExe: 8 = "exe_file",
        required MmArgStart: 8 = "arg_start",
        required MmArgEnd: 8 = "arg_end",
        optional MmTreeRoot: 8 = "mm_mt.ma_root",
        required MmHeapStart: 8 = "start_brk",
        required MmHeapEnd: 8 = "brk",
        required MmStackStart: 8 = "start_stack",
        required MmStackPages: 8 = "stack_vm",
        required MmPeakPages: 8 = "hiwater_rss",
        required MmFilePages: 8 = "rss_stat[0].count" | "rss_stat.count[0].counter",
        required MmAnonPages: 8 = "rss_stat[1].count" | "rss_stat.count[1].counter",
        required MmShmemPages: 8 = "rss_stat[3].count" | "rss_stat.count[3].counter",
    }
    "maple_node" {
        optional BranchPivots: 72 = "ma64.pivot",
        optional BranchSlots: 80 = "ma64.slot",
        optional LeafPivots: 120 = "mr64.pivot",
        optional LeafSlots: 128 = "mr64.slot",
    }
    "vm_area_struct" {
        required VmaMm: 8 = "vm_mm",
        required VmaStart: 8 = "vm_start",
        required VmaEnd: 8 = "vm_end",
        required VmaFile: 8 = "vm_file",
        required VmaFilePage: 8 = "vm_pgoff",
    }
    "cred" {
        required CredUid: 4 = "uid.val",
        required CredGid: 4 = "gid.val",
    }
    "pid" {
        required PidLevel: 4 = "level",
        required PidNumber0: 4 = "numbers[0].nr",
        required PidNumber1: 4 = "numbers[1].nr",
    }
    "css_set" {
        // Without cgroup v2, the agent points this at a v1 controller's state instead.
        required CssSetState: 8 = "dfl_cgrp",
    }
    // A cgroup begins with a state of its own, which leads back to it.
    "cgroup_subsys_state" {
        required StateCgroup: 8 = "cgroup",
    }
    "cgroup" {
        required CgroupNode: 8 = "kn",
    }
    "kernfs_node" {
        required NodeId: 8 = "id",
        required NodeName: 8 = "name",
        required NodeParent: 8 = "__parent" | "parent",
    }
    "fs_struct" {
        required FsCwdMount: 8 = "pwd.mnt",
        required FsCwdDentry: 8 = "pwd.dentry",
    }
    "file" {
        required FileMount: 8 = "f_path.mnt",
        required FileDentry: 8 = "f_path.dentry",
    }
    "dentry" {
        required DentryParent: 8 = "d_parent",
        required DentryName: 8 = "d_name.name",
        required DentryHashed: 8 = "d_hash.pprev",
    }
    "vfsmount" {
        required PublicMountRoot: 8 = "mnt_root",
    }
    "mount" {
        required MountPublic: _ = "mnt",
        required MountRoot: 8 = "mnt.mnt_root",
        required MountParent: 8 = "mnt_parent",
        required MountPoint: 8 = "mnt_mountpoint",
    }
}

/// The offset of each [`Field`] in the running kernel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Layout(pub [u32; WANTED.len()]);

impl Layout {
    /// The offset of an optional field that this kernel lacks.
    pub const ABSENT: u32 = u32::MAX;
    pub const EMPTY: Self = Self([Self::ABSENT; WANTED.len()]);

    pub fn has(&self, field: Field) -> bool {
        self.0[field as usize] != Self::ABSENT
    }
}
