//! The probes' settings and state. The agent sets every size when it loads them.

use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::btf_maps::{self, ArrayOfMaps};
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::{Array, HashMap, PerCpuArray, RingBuf};
use tally_common::control::{Settings, Shared};
use tally_common::message::Account;

use crate::emit::{Scratch, Sender};

#[unsafe(no_mangle)]
// SAFETY: `Settings` is plain integers.
pub static SETTINGS: Settings = unsafe { core::mem::zeroed() };

/// Reads a setting without letting the compiler assume its placeholder value.
macro_rules! setting {
    ($name:ident) => {
        $crate::maps::overridden(&$crate::maps::SETTINGS.$name)
    };
}
pub(crate) use setting;

#[inline(always)]
pub fn overridden<T: Copy>(global: &'static T) -> T {
    // SAFETY: a reference is valid and aligned.
    unsafe { core::ptr::read_volatile(global) }
}

/// A live process.
#[repr(C)]
pub struct Process {
    pub account: Account,
    /// Its entries in `THREADS`.
    pub live_threads: u64,
    /// Set by the one thread that reports its end.
    pub ended: u64,
    /// The agent has heard of it, and so needs to hear of its end.
    pub announced: u64,
}

/// By the address of `task->signal`, which unlike a pid or a leader stays the same through exec
/// and stays in use until the last thread's last switch.
#[map]
pub static PROCESSES: HashMap<u64, Process> = HashMap::with_max_entries(1, 0);

/// By the task's address: how much of the thread's CPU time is already counted.
#[map]
pub static THREADS: HashMap<u64, u64> = HashMap::with_max_entries(1, 0);

#[map]
static SHARED: Array<Shared> = Array::with_max_entries(1, 0);

/// Forks, execs and exits share one ring, so that they arrive in order.
#[map]
pub static LIFECYCLE: RingBuf = RingBuf::with_byte_size(1, 0);

pub type FaultRing = btf_maps::RingBuf<u8, 65536>;

/// A ring per CPU, so that a storm of faults never costs an exit.
#[btf_map]
pub static FAULT_RINGS: ArrayOfMaps<FaultRing, 1> = ArrayOfMaps::new();

/// By CPU: faults that its ring had no room for.
#[map]
pub static FAULTS_LOST: Array<u64> = Array::with_max_entries(1, 0);

/// By CPU: whether its ring's reader has paused collection.
#[map]
pub static FAULTS_PAUSED: Array<u64> = Array::with_max_entries(1, 0);

#[map]
pub static FAULT_COUNTDOWN: PerCpuArray<u32> = PerCpuArray::with_max_entries(1, 0);

#[map]
pub static SCRATCH: PerCpuArray<Scratch> = PerCpuArray::with_max_entries(Sender::COUNT, 0);

/// Turns the result of a lookup into a reference.
#[inline(always)]
pub fn value<T>(found: Option<*mut T>) -> Option<&'static mut T> {
    // SAFETY: the maps are preallocated, so a value's memory outlives the program. Whatever two
    // CPUs may change at once is changed through `Atomic`.
    found.map(|pointer| unsafe { &mut *pointer })
}

/// The shared state, once every hook is attached.
#[inline(always)]
pub fn armed() -> Option<&'static mut Shared> {
    value(SHARED.get_ptr_mut(0)).filter(|shared| shared.armed_at_ns != 0)
}

pub enum Inserted {
    New,
    AlreadyThere,
    NoRoom,
}

#[inline(always)]
pub fn insert_new<V>(map: &HashMap<u64, V>, key: u64, value: &V) -> Inserted {
    const EEXIST: i32 = 17;
    match map.insert(key, value, BPF_NOEXIST.into()) {
        Ok(()) => Inserted::New,
        Err(error) if error == -EEXIST => Inserted::AlreadyThere,
        Err(_) => Inserted::NoRoom,
    }
}
