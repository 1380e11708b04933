//! Opens ring files in places that other users control.
//!
//! A path is first resolved to a handle that can only be examined. A FIFO, a device or someone
//! else's file is thus turned down without being opened.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

/// Enough for the 65,530 mappings that a process may have by default.
const MAX_MAPS_BYTES: u64 = 16 << 20;

/// A regular file that has been found but not opened.
pub struct Found {
    handle: File,
    pub metadata: Metadata,
}

impl Found {
    /// The file that a user named, through any symbolic links.
    pub fn named(path: &Path) -> io::Result<Self> {
        Self::from_handle(handle(path, 0)?)
    }

    /// The file at `path` itself. A link of either kind could lead to anyone's file.
    pub fn at(path: &Path) -> io::Result<Self> {
        let found = Self::from_handle(handle(path, libc::O_NOFOLLOW)?)?;
        if found.metadata.nlink() > 1 {
            return Err(io::Error::other("the file has other names"));
        }
        Ok(found)
    }

    /// The ring that a live process writes to, wherever it is. `own_pid` is its pid as it sees it:
    /// the process may also have mapped its parent's ring, or one that it reads.
    pub fn mapped_by(pid: u32, own_pid: u32) -> io::Result<Option<Self>> {
        let process = Path::new("/proc").join(pid.to_string());
        let mut maps = BufReader::new(File::open(process.join("maps"))?.take(MAX_MAPS_BYTES));
        let (mut line, name) = (Vec::new(), format!("/{}", file_name(own_pid)));
        while maps.read_until(b'\n', &mut line)? > 0 {
            if let Some(mapping) = Mapping::of_ring(&line, &name) {
                return mapping.find(&process).map(Some);
            }
            line.clear();
        }
        Ok(None)
    }

    /// Opens this very file, whatever its path now leads to. Its owner's lease is not waited for.
    pub fn open(&self) -> io::Result<File> {
        let path = format!("/proc/self/fd/{}", self.handle.as_raw_fd());
        OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
    }

    fn from_handle(handle: File) -> io::Result<Self> {
        let metadata = handle.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(Self { handle, metadata })
    }
}

pub fn file_name(pid: u32) -> String {
    format!("{pid}.events")
}

/// The pid in a ring file's name.
pub fn pid_of(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_suffix(".events")?.parse().ok()
}

fn handle(path: &Path, flags: i32) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_PATH | flags).open(path)
}

/// A line of `/proc/PID/maps`.
struct Mapping<'a> {
    range: &'a str,
    inode: u64,
    path: &'a Path,
}

impl<'a> Mapping<'a> {
    fn of_ring(line: &'a [u8], name: &str) -> Option<Self> {
        let line = line.trim_ascii_end();
        let line = line.strip_suffix(b" (deleted)").unwrap_or(line);
        line.ends_with(name.as_bytes()).then_some(())?;
        let (fields, path) = line.split_at(memchr::memchr(b'/', line)?);
        let fields: Vec<_> = str::from_utf8(fields).ok()?.split_whitespace().collect();
        let [range, "rw-s", _offset, _device, inode] = fields[..] else { return None };
        Some(Self { range, inode: inode.parse().ok()?, path: Path::new(OsStr::from_bytes(path)) })
    }

    fn find(&self, process: &Path) -> io::Result<Found> {
        // `map_files` leads to the file even once it is unlinked, but needs CAP_SYS_ADMIN.
        let found = Found::named(&process.join("map_files").join(self.range));
        let found = found.or_else(|_| self.find_by_path(process))?;
        // The mapping or the path may have been replaced meanwhile. Where a stacked file system
        // shows other inode numbers than `maps`, the owner has to do.
        if found.metadata.ino() != self.inode && found.metadata.uid() != process.metadata()?.uid() {
            return Err(io::Error::other("the file is not the one that the process mapped"));
        }
        Ok(found)
    }

    /// Looks the path up as the process would, never leaving its root.
    fn find_by_path(&self, process: &Path) -> io::Result<Found> {
        let root = process.join("root");
        let path = self.path.strip_prefix(fs::read_link(&root)?).unwrap_or(self.path);
        let how = OpenHow::new()
            .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
            .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS);
        Found::from_handle(openat2(handle(&root, 0)?, path, how)?.into())
    }
}
