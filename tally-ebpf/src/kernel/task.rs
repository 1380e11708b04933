//! Threads, and the state that a process's threads share.

use aya_ebpf::helpers::generated as helper;
use tally_common::layout::{Field, Layout};
use tally_common::message::{Comm, Counter, Persona, ProcessKey};

use super::{Typed, offset, peek};

const TASK_DEAD: u32 = 0x80;
const PF_EXITING: u32 = 0x4;
const PF_FORKNOEXEC: u32 = 0x40;
const PF_KTHREAD: u32 = 0x20_0000;
const SIGNAL_GROUP_EXIT: u32 = 0x4;
const BLOCK_BYTES: u64 = 512;

/// A `task_struct`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Task(pub(super) Typed);

/// A `signal_struct`: the kernel's one object per process.
#[derive(Clone, Copy)]
pub struct Group(Typed);

impl Task {
    #[inline(always)]
    pub fn new(pointer: *mut u8) -> Option<Self> {
        Typed::new(pointer).map(Self)
    }

    #[inline(always)]
    pub fn current() -> Option<Self> {
        // SAFETY: the helper takes no arguments.
        Self::new(unsafe { helper::bpf_get_current_task_btf() }.cast())
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.address()
    }

    #[inline(always)]
    pub fn group(self) -> Option<Group> {
        self.0.follow(Field::TaskSignal).map(Group)
    }

    #[inline(always)]
    pub fn leader(self) -> Option<Self> {
        self.0.follow(Field::TaskLeader).map(Self)
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        self.0.follow(Field::TaskParent).map(Self)
    }

    #[inline(always)]
    pub fn tid(self) -> u32 {
        self.0.read(Field::TaskTid)
    }

    #[inline(always)]
    pub fn pid(self) -> u32 {
        self.0.read(Field::TaskTgid)
    }

    #[inline(always)]
    pub fn is_leader(self) -> bool {
        self.tid() == self.pid()
    }

    #[inline(always)]
    fn has_flag(self, flag: u32) -> bool {
        self.0.read::<u32>(Field::TaskFlags) & flag != 0
    }

    #[inline(always)]
    pub fn is_kernel_thread(self) -> bool {
        self.has_flag(PF_KTHREAD)
    }

    #[inline(always)]
    pub fn is_exiting(self) -> bool {
        self.has_flag(PF_EXITING)
    }

    /// Whether it is past the exit hook.
    #[inline(always)]
    pub fn is_zombie(self) -> bool {
        self.0.read::<u32>(Field::TaskExitState) != 0
    }

    /// Whether it is at or past its last context switch.
    #[inline(always)]
    pub fn is_dead(self) -> bool {
        self.0.read::<u32>(Field::TaskState) == TASK_DEAD
    }

    #[inline(always)]
    pub fn start_ns(self) -> u64 {
        self.0.read(Field::TaskStart)
    }

    #[inline(always)]
    pub fn cpu_ns(self) -> u64 {
        self.0.read(Field::TaskRuntime)
    }

    #[inline(always)]
    pub fn exec_id(self) -> u64 {
        self.0.read(Field::TaskExecId)
    }

    /// The key of the process that this task leads.
    #[inline(always)]
    pub fn key(self) -> ProcessKey {
        ProcessKey { start_ns: self.start_ns(), pid: self.pid().into() }
    }

    #[inline(always)]
    pub fn comm(self) -> Comm {
        let first = self.0.0.as_ptr().wrapping_add(offset(Field::TaskComm) as usize).cast::<u64>();
        // SAFETY: the agent checked that the field has 16 bytes.
        unsafe { [first.read_volatile(), first.add(1).read_volatile()] }
    }

    #[inline(always)]
    pub fn read_persona(self, persona: &mut Persona) {
        persona.comm = self.comm();
        persona.exec_id = self.exec_id();
        persona.never_execed = self.has_flag(PF_FORKNOEXEC).into();
        persona.wait_status = self.0.read(Field::TaskExitCode);
        if let Some(cred) = self.0.follow(Field::TaskCred) {
            persona.uid = cred.read(Field::CredUid);
            persona.gid = cred.read(Field::CredGid);
        }
    }

    /// Its id in its own pid namespace, or 0 if that is the host's.
    #[inline(always)]
    pub fn nested_id(self) -> u32 {
        let Some(pid) = self.0.follow(Field::TaskPid) else { return 0 };
        let level: u32 = pid.read(Field::PidLevel);
        if level == 0 {
            return 0;
        }
        let stride = offset(Field::PidNumber1) - offset(Field::PidNumber0);
        let numbers: u64 = peek(self.address(), Field::TaskPid);
        peek(numbers + u64::from(level * stride), Field::PidNumber0)
    }

    /// Passes each of the thread's own counters to `take`.
    #[inline(always)]
    pub fn read_usage(self, take: &mut impl Tally) {
        let task = self.0;
        take.put(Counter::CpuNs, self.cpu_ns());
        take.put(Counter::UserTicksNs, task.read(Field::TaskUtime));
        take.put(Counter::SystemTicksNs, task.read(Field::TaskStime));
        take.put(Counter::RunqueueWaitNs, task.read_optional(Field::TaskRunDelay));
        take.put(Counter::MinorFaults, task.read(Field::TaskMinorFaults));
        take.put(Counter::MajorFaults, task.read(Field::TaskMajorFaults));
        take.put(Counter::VoluntarySwitches, task.read(Field::TaskVoluntary));
        take.put(Counter::InvoluntarySwitches, task.read(Field::TaskInvoluntary));
        take.put(Counter::ReadBytes, task.read_optional(Field::TaskReadBytes));
        take.put(Counter::WriteBytes, task.read_optional(Field::TaskWriteBytes));
        take.put(Counter::ReadChars, task.read_optional(Field::TaskReadChars));
        take.put(Counter::WriteChars, task.read_optional(Field::TaskWriteChars));
        let kept = offset(Field::TaskDelays) != Layout::ABSENT;
        let delays = if kept { task.follow(Field::TaskDelays) } else { None };
        let Some(delays) = delays else { return take.put(Counter::ThreadsWithoutDelays, 1) };
        take.put(Counter::BlkioDelayNs, delays.read_optional(Field::DelayBlkio));
        take.put(Counter::SwapinDelayNs, delays.read_optional(Field::DelaySwapin));
        take.put(Counter::ReclaimDelayNs, delays.read_optional(Field::DelayReclaim));
        take.put(Counter::ThrashingDelayNs, delays.read_optional(Field::DelayThrashing));
        take.put(Counter::CompactDelayNs, delays.read_optional(Field::DelayCompact));
        take.put(Counter::WpcopyDelayNs, delays.read_optional(Field::DelayWpcopy));
        take.put(Counter::IrqDelayNs, delays.read_optional(Field::DelayIrq));
        take.put(Counter::ThreadsWithoutDelays, 0);
    }
}

/// Takes counters one by one, since all of them would fill a third of the stack.
pub trait Tally {
    fn put(&mut self, counter: Counter, value: u64);
}

impl Group {
    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.address()
    }

    /// Whether every thread has begun to exit.
    #[inline(always)]
    pub fn is_ending(self) -> bool {
        self.0.read::<u32>(Field::SignalLive) == 0
    }

    #[inline(always)]
    pub fn never_had_a_second_thread(self) -> bool {
        self.0.read::<u32>(Field::SignalThreads) == 1 && self.released_cpu_ns() == 0
    }

    /// Whether a thread is taking the leader's place in order to exec.
    #[inline(always)]
    pub fn is_changing_leader(self) -> bool {
        !self.is_ending() && self.0.follow(Field::SignalExecTask).is_some()
    }

    /// The status for `wait`, if it is the whole group's rather than the leader's.
    #[inline(always)]
    pub fn wait_status(self) -> Option<u32> {
        let whole_group = self.0.read::<u32>(Field::SignalFlags) & SIGNAL_GROUP_EXIT != 0;
        whole_group.then_some(self.0.read(Field::SignalExitCode))
    }

    #[inline(always)]
    pub fn is_oom_victim(self) -> bool {
        self.0.follow(Field::SignalOomMm).is_some()
    }

    /// The user and system times that the kernel last showed.
    #[inline(always)]
    pub fn shown_times_ns(self) -> (u64, u64) {
        (
            self.0.read_optional(Field::SignalShownUtime),
            self.0.read_optional(Field::SignalShownStime),
        )
    }

    #[inline(always)]
    fn released_cpu_ns(self) -> u64 {
        self.0.read(Field::SignalRuntime)
    }

    /// The CPU time of a dead leader and the threads released so far. A quick parent may have
    /// reaped the leader already, which moves nearly all its time into the group's sum.
    #[inline(always)]
    pub fn whole_cpu_ns(self, leader: Task) -> u64 {
        let released_ns = self.released_cpu_ns();
        let reaped = self.0.read::<u32>(Field::SignalThreads) == 0;
        if reaped { released_ns.max(leader.cpu_ns()) } else { released_ns + leader.cpu_ns() }
    }

    /// Passes what the kernel kept of the threads that it has released. The group's `ioac` is no
    /// use, since it includes reaped children.
    #[inline(always)]
    pub fn read_released_usage(self, take: &mut impl Tally) {
        let group = self.0;
        take.put(Counter::CpuNs, self.released_cpu_ns());
        take.put(Counter::UserTicksNs, group.read(Field::SignalUtime));
        take.put(Counter::SystemTicksNs, group.read(Field::SignalStime));
        take.put(Counter::MinorFaults, group.read(Field::SignalMinorFaults));
        take.put(Counter::MajorFaults, group.read(Field::SignalMajorFaults));
        take.put(Counter::VoluntarySwitches, group.read(Field::SignalVoluntary));
        take.put(Counter::InvoluntarySwitches, group.read(Field::SignalInvoluntary));
        take.put(Counter::ReadBytes, group.read::<u64>(Field::SignalBlocksIn) * BLOCK_BYTES);
        take.put(Counter::WriteBytes, group.read::<u64>(Field::SignalBlocksOut) * BLOCK_BYTES);
    }
}
