//! Builds messages, sends them and counts those that are lost.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr::from_ref;

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::helpers::generated as helper;
use tally_common::control::Lost;
use tally_common::message::{MAX_ARGV, Thread};

use crate::atomic::Atomic;
use crate::maps::{self, SCRATCH};

/// Lengths are masked with this, which proves their bound to the verifier.
const LENGTH_MASK: u64 = 0x3fff;
/// The longest name in a path, with its NUL.
const MAX_NAME: u32 = 256;

/// Each program has its own scratch space, since one may interrupt another.
#[derive(Clone, Copy)]
pub enum Sender {
    Exec,
    Exit,
    Switch,
    Census,
    SampledFault,
    MajorFault,
}

impl Sender {
    pub const COUNT: u32 = Self::MajorFault as u32 + 1;
}

#[repr(C)]
pub struct Scratch {
    in_use: u64,
    length: u64,
    bytes: [u8; LENGTH_MASK as usize + 1 + MAX_ARGV],
}

/// A header of type `H` and the text after it.
pub struct Message<H> {
    scratch: &'static mut Scratch,
    header: PhantomData<H>,
}

impl<H> Message<H> {
    /// Fails only where the kernel lets a preempted program run again on the same CPU.
    #[inline(always)]
    pub fn begin(sender: Sender) -> Option<Self> {
        const { assert!(size_of::<H>() <= size_of::<Thread>()) };
        let scratch = maps::value(SCRATCH.get_ptr_mut(sender as u32))?;
        if scratch.in_use.swap(1) != 0 {
            return None;
        }
        scratch.length = size_of::<H>() as u64;
        Some(Self { scratch, header: PhantomData })
    }

    /// The header, which holds whatever the last message left there.
    #[inline(always)]
    pub fn header(&mut self) -> &mut H {
        // SAFETY: headers are plain integers, and `bytes` is large enough and aligned to 8.
        unsafe { &mut *self.scratch.bytes.as_mut_ptr().cast() }
    }

    #[inline(always)]
    pub fn text(&mut self) -> &mut Scratch {
        self.scratch
    }

    #[inline(always)]
    pub fn send<R>(self, ring: &R, ring_bytes: u32) -> bool {
        send(ring, ring_bytes, self.scratch.bytes.as_ptr(), self.scratch.length())
    }

    /// Appends to an iterator's output. If that is full, the kernel runs the program again.
    #[inline(always)]
    pub fn write(&self, output: *mut c_void) -> bool {
        let (bytes, length) = (self.scratch.bytes.as_ptr(), self.scratch.length());
        // SAFETY: the verifier checks the helper's arguments.
        unsafe { helper::bpf_seq_write(output.cast(), bytes.cast(), length as u32) == 0 }
    }
}

impl<H> Drop for Message<H> {
    #[inline(always)]
    fn drop(&mut self) {
        self.scratch.in_use = 0;
    }
}

impl Scratch {
    /// Kept in the map, not in a register, so that the verifier does not follow every sum.
    #[inline(always)]
    pub fn length(&self) -> u64 {
        self.length.get() & LENGTH_MASK
    }

    #[inline(always)]
    pub fn truncate(&mut self, length: u64) {
        self.length = length;
    }

    #[inline(always)]
    fn end(&mut self) -> *mut c_void {
        let length = self.length() as usize;
        self.bytes.as_mut_ptr().wrapping_add(length).cast()
    }

    /// Appends a kernel string and its NUL.
    #[inline(always)]
    pub fn push_name(&mut self, address: u64) -> bool {
        // SAFETY: there is room past any masked length, and the helper checks the source.
        let copied =
            unsafe { helper::bpf_probe_read_kernel_str(self.end(), MAX_NAME, address as _) };
        self.length = self.length.get().wrapping_add(copied as u64);
        copied > 0
    }

    /// Appends the empty name that stands for the root.
    #[inline(always)]
    pub fn push_root(&mut self) {
        // SAFETY: there is room past any masked length.
        unsafe { self.end().cast::<u8>().write(0) };
        self.length = self.length.get() + 1;
    }

    /// Appends up to `MAX_ARGV` bytes of the current process's memory.
    #[inline(always)]
    pub fn push_user(&mut self, address: u64, length: u64) {
        let length = length.min(MAX_ARGV as u64).get();
        if length > MAX_ARGV as u64 {
            return;
        }
        // SAFETY: there is room past any masked length, and the helper checks the source.
        if unsafe { helper::bpf_probe_read_user(self.end(), length as u32, address as _) } == 0 {
            self.length = self.length.get() + length;
        }
    }
}

/// Wake-ups would be most of the cost, so the agent reads on a timer. It is woken only by a message
/// that fills another quarter of the ring.
#[inline(always)]
pub fn send<R>(ring: &R, ring_bytes: u32, bytes: *const u8, length: u64) -> bool {
    const RECORD_OVERHEAD: u64 = 16;
    let ring = from_ref(ring).cast_mut().cast();
    // SAFETY: the verifier checks that `ring` is a ring and that `bytes` is that long.
    unsafe {
        let quarter = u64::from(ring_bytes / 4);
        let unread = helper::bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA.into());
        let crosses = (unread & quarter.wrapping_sub(1)) + length + RECORD_OVERHEAD >= quarter;
        let flags = if crosses { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
        helper::bpf_ringbuf_output(ring, bytes.cast_mut().cast(), length, flags.into()) == 0
    }
}

#[inline(always)]
pub fn count_loss(what: Lost) {
    count_lost_exit(what, 0, 0);
}

/// The count goes last, so that a reader who sees it sees the time too.
#[inline(always)]
pub fn count_lost_exit(what: Lost, cpu_ns: u64, cpu_delta_ns: u64) {
    let Some(shared) = maps::armed() else { return };
    let total = &mut shared.losses[what as usize];
    total.cpu_ns.fetch_add(cpu_ns);
    total.cpu_delta_ns.fetch_add(cpu_delta_ns);
    total.count.fetch_add(1);
}
