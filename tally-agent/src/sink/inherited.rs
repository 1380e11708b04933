//! The names that shells give to descriptors. They look like symbolic links, but lead only to what
//! the caller has already opened.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The open file behind `-`, `/dev/stdout`, `/dev/stderr` or `/dev/fd/N`; `None` for other paths.
pub fn inherited(path: &Path) -> Result<Option<File>> {
    let number = path.to_str().and_then(|name| match name {
        "-" | "/dev/stdout" => Some(libc::STDOUT_FILENO),
        "/dev/stderr" => Some(libc::STDERR_FILENO),
        _ => name.strip_prefix("/dev/fd/").or(name.strip_prefix("/proc/self/fd/"))?.parse().ok(),
    });
    let Some(number) = number else { return Ok(None) };
    // Our own descriptors all close on exec, and so none that came through one does.
    // SAFETY: the call only reads flags, and fails for a number that is not open.
    ensure!(unsafe { libc::fcntl(number, libc::F_GETFD) } == 0, "{path:?} is not open");
    // SAFETY: it is open, and nothing here closes a descriptor that it did not open.
    let copy = unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned();
    Ok(Some(copy.with_context(|| format!("cannot use {path:?}"))?.into()))
}
