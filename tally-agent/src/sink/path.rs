//! Opens a path that other users may have had a hand in.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::geteuid;

/// The kernel's own limit on links in one path.
const MAX_LINKS: u32 = 40;

/// A name in a directory that is held open, so that nobody can swap the directory meanwhile.
pub struct Entry {
    pub directory: OwnedFd,
    pub name: OsString,
}

impl Entry {
    /// Finds the path's directory, following only the links that we or root made.
    pub fn resolve(path: &Path) -> Result<Self> {
        let name =
            path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
        let name = name.ok_or(Errno::EISDIR)?.to_owned();
        let here = openat(AT_FDCWD, if path.has_root() { "/" } else { "." }, STEP, Mode::empty())?;
        let mut links_left = MAX_LINKS;
        let directory = descend(here, path.parent().unwrap_or(path), &mut links_left)?;
        Ok(Self { directory, name })
    }

    /// Opens the file for appending, or creates it for its owner alone. Says if it was created.
    pub fn open(&self) -> Result<(File, bool)> {
        let flags = OFlag::O_WRONLY | OFlag::O_APPEND | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let open = |flags| {
            openat(&self.directory, self.name.as_os_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR)
        };
        match open(flags | OFlag::O_CREAT | OFlag::O_EXCL) {
            Err(Errno::EEXIST) => {}
            created => return Ok((created?.into(), true)),
        }
        // Judged before it is opened for writing, which a planted FIFO would block for ever.
        let found = File::from(open(STEP)?).metadata()?;
        let directory = fstat(&self.directory)?;
        let is_public = directory.st_mode & libc::S_IWOTH != 0;
        let is_shared =
            is_public || directory.st_mode & libc::S_IWGRP != 0 || !is_trusted(directory.st_uid);
        let is_invokers = std::env::var("SUDO_UID").is_ok_and(|uid| uid.parse() == Ok(found.uid()));
        if found.is_symlink() {
            return Err(refusal("it is a symbolic link; name the file itself"));
        } else if is_shared && found.is_file() && found.nlink() > 1 {
            return Err(refusal(
                "it has other hard links, in a directory that others can write to",
            ));
        } else if is_public && !is_trusted(found.uid()) && !is_invokers {
            return Err(refusal("another user left it in a directory that anyone can write to"));
        }
        let file = File::from(open(flags | OFlag::O_NOCTTY)?);
        let opened = file.metadata()?;
        if (opened.dev(), opened.ino()) != (found.dev(), found.ino()) {
            return Err(refusal("it was replaced while being opened"));
        }
        Ok((file, false))
    }
}

const STEP: OFlag = OFlag::O_PATH.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);

fn descend(mut directory: OwnedFd, path: &Path, links_left: &mut u32) -> Result<OwnedFd> {
    for step in path.components().map(Component::as_os_str) {
        let next = openat(&directory, step, STEP, Mode::empty())?;
        let status = fstat(&next)?;
        directory = if status.st_mode & libc::S_IFMT != libc::S_IFLNK {
            next
        } else if is_trusted(status.st_uid) {
            *links_left = links_left.checked_sub(1).ok_or(Errno::ELOOP)?;
            descend(directory, readlinkat(&next, OsStr::new(""))?.as_ref(), links_left)?
        } else {
            return Err(refusal(&format!("{step:?} is a symbolic link that another user made")));
        };
    }
    Ok(directory)
}

fn is_trusted(owner: u32) -> bool {
    owner == 0 || owner == geteuid().as_raw()
}

fn refusal(why: &str) -> Error {
    Error::new(ErrorKind::PermissionDenied, why)
}
