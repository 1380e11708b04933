//! Where lines go: a pipe, a socket, a terminal or a file. A file only ever holds whole lines.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::LogFile;

pub struct Destination {
    file: File,
    /// Present if we opened the file by name, and so can open it again.
    named: Option<LogFile>,
    /// Present for a regular file.
    extent: Option<Extent>,
    /// It holds no line of this run.
    fresh: bool,
}

struct Extent {
    size_bytes: u64,
    /// It ends in the middle of a line.
    torn: bool,
    /// The last write failed.
    full: bool,
}

impl Destination {
    pub fn stdout() -> anyhow::Result<Self> {
        Self::from_file(io::stdout().as_fd().try_clone_to_owned()?.into())
    }

    /// Appends to a file that is already open, and never rotates it.
    pub fn from_file(file: File) -> anyhow::Result<Self> {
        Ok(Self::new(file, None)?)
    }

    pub fn open(named: LogFile) -> anyhow::Result<Self> {
        let file = named.open().with_context(|| format!("cannot write to {:?}", named.path))?;
        Ok(Self::new(file, Some(named))?)
    }

    fn new(file: File, named: Option<LogFile>) -> io::Result<Self> {
        let status = file.metadata()?;
        let size_bytes = status.len();
        let extent = status.is_file().then(|| Extent {
            size_bytes,
            torn: size_bytes > 0 && !ends_in_newline(&file, size_bytes),
            full: false,
        });
        Ok(Self { named: named.filter(|_| extent.is_some()), file, extent, fresh: true })
    }

    /// The file, if it is one that can be reopened and rotated.
    pub fn log_file(&self) -> Option<&LogFile> {
        self.named.as_ref()
    }

    /// A second handle on it, unless it is a regular file.
    pub fn stream(&self) -> Option<File> {
        self.extent.is_none().then(|| self.file.try_clone().ok())?
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// A disk gets space again and a directory gets repaired, but a closed pipe stays closed.
    pub(super) fn may_recover_from(&self, error: &io::Error) -> bool {
        self.extent.is_some() && error.raw_os_error() != Some(libc::EBADF)
    }

    /// Turns to whichever file now has our name.
    pub(super) fn reopen(&mut self) -> io::Result<()> {
        let Some(named) = &self.named else { return Ok(()) };
        let file = named.open()?;
        if !is_same_file(&file.metadata()?, &self.file.metadata()?) {
            *self = Self::new(file, Some(named.clone()))?;
        }
        Ok(())
    }

    /// Shippers let go of a renamed file as soon as another takes its name, which logrotate's
    /// `create` does some time before its SIGHUP. Lines added to the old file would never be read.
    fn follow_name(&mut self) -> io::Result<()> {
        let Some(named) = &self.named else { return Ok(()) };
        let ours = self.file.metadata()?;
        if ours.nlink() == 0 {
            return self.reopen();
        }
        let successor = named.path.symlink_metadata();
        if successor.is_ok_and(|file| file.is_file() && !is_same_file(&file, &ours)) {
            // If it is refused, the old file still takes the lines, and SIGHUP will say why.
            self.reopen().ok();
        }
        Ok(())
    }

    pub(super) fn rotate(&mut self) -> io::Result<()> {
        self.named.as_ref().map_or(Ok(()), |named| named.shift(&self.file))?;
        self.reopen()
    }

    /// Catches up with what others did to the file, and says how many more bytes it may take.
    pub(super) fn room(&mut self) -> io::Result<u64> {
        self.follow_name()?;
        let Some(extent) = &mut self.extent else { return Ok(u64::MAX) };
        // Without O_APPEND, as after a shell's `>`, a write past a truncated end would add NULs.
        let size_bytes = self.file.seek(SeekFrom::End(0))?;
        if size_bytes < extent.size_bytes {
            self.fresh = true;
            extent.torn = size_bytes > 0 && !ends_in_newline(&self.file, size_bytes);
        }
        extent.size_bytes = size_bytes;
        if extent.torn {
            self.file.write_all(b"\n")?;
            extent.size_bytes += 1;
            extent.torn = false;
        }
        let rotation = self.named.as_ref().and_then(|named| named.rotation);
        Ok(rotation.map_or(u64::MAX, |limit| limit.size_bytes.saturating_sub(extent.size_bytes)))
    }

    /// Writes whole lines. On failure, says how many bytes of whole lines it did write.
    pub(super) fn append(&mut self, lines: &[u8]) -> Result<(), (usize, io::Error)> {
        self.reserve(lines.len()).map_err(|error| (0, error))?;
        let mut written = 0;
        let result = self.write_all(lines, &mut written);
        let whole = memchr::memrchr(b'\n', &lines[..written]).map_or(0, |newline| newline + 1);
        self.fresh &= whole == 0;
        if let Some(extent) = &mut self.extent {
            extent.size_bytes += whole as u64;
            extent.full = result.is_err();
            if whole < written {
                let end = self.file.stream_position();
                let cut = end.map(|end| end.saturating_sub((written - whole) as u64));
                extent.torn = cut.and_then(|cut| self.file.set_len(cut)).is_err();
            }
        }
        result.map_err(|error| (whole, error))
    }

    /// Once a disk has been full, asks for space first: a shipper that saw a line being taken
    /// back at every retry would read the whole file again each time.
    fn reserve(&self, bytes: usize) -> io::Result<()> {
        let Some(Extent { size_bytes, full: true, .. }) = self.extent else { return Ok(()) };
        let keep_size = FallocateFlags::FALLOC_FL_KEEP_SIZE;
        match fallocate(&self.file, keep_size, size_bytes as i64, bytes as i64) {
            Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn write_all(&mut self, bytes: &[u8], written: &mut usize) -> io::Result<()> {
        while *written < bytes.len() {
            match self.file.write(&bytes[*written..]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => *written += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Whoever shares our stdout may have made it non-blocking.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let writable = PollFd::new(self.file.as_fd(), PollFlags::POLLOUT);
                    poll(&mut [writable], PollTimeout::NONE).ok();
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// The file is open for writing only, hence the second handle. If in doubt, it does not.
fn ends_in_newline(file: &File, size_bytes: u64) -> bool {
    let mut last = [0];
    File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))
        .and_then(|reader| reader.read_exact_at(&mut last, size_bytes - 1))
        .is_ok_and(|()| last == *b"\n")
}
