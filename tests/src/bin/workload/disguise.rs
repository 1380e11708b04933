//! Processes that change what they are called.

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;

use nix::sys::memfd::{MFdFlags, memfd_create};
use serde_json::json;
use tally_tests::Usage;

use crate::basics::{fork, ready};

pub fn rename(name: OsString) -> anyhow::Result<()> {
    nix::sys::prctl::set_name(&CString::new(name.into_vec())?)?;
    ready(json!({}));
    Ok(())
}

/// Overwrites its arguments as `setproctitle` does, then reports the pid of a child forked after.
pub fn retitle(overrun: bool) -> anyhow::Result<()> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let field = |number: usize| stat.split(' ').nth(number - 1).unwrap().parse::<usize>();
    let (arg_start, arg_end) = (field(48)?, field(49)?);
    // SAFETY: the kernel put the arguments there, on the stack, and they have been parsed.
    unsafe {
        (arg_start as *mut u8).write_bytes(b'T', arg_end - arg_start - usize::from(!overrun))
    };
    ready(json!({ "pid": Usage::reap(fork(|| ())).pid }));
    Ok(())
}

pub fn exec_memfd() -> anyhow::Result<()> {
    let mut copy = File::from(memfd_create("in-memory", MFdFlags::MFD_CLOEXEC)?);
    std::io::copy(&mut File::open("/proc/self/exe")?, &mut copy)?;
    match nix::unistd::fexecve(copy, &[c"copy", c"burn", c"0"], &[c""; 0])? {}
}
