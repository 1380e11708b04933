//! A process's arguments, program file and working directory.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Proc, Stat, gone};
use crate::event::Text;

/// As much as the exec probe captures.
const MAX_ARGV_BYTES: usize = 4096;

impl Proc {
    /// The NUL-separated arguments, and whether they are only a prefix.
    pub fn cmdline(&self, pid: u32) -> io::Result<(Vec<u8>, bool)> {
        self.through_live_thread(pid, |folder| cmdline(folder, Stat::read(folder)?.argv_bytes))
    }

    /// The program file's path, and whether it has been unlinked.
    pub fn exe(&self, pid: u32) -> io::Result<(Text, bool)> {
        let (path, deleted) =
            self.through_live_thread(pid, |folder| target(&folder.join("exe")))?;
        // A memfd never had a path to lose.
        let memfd = path.strip_prefix('/').filter(|name| deleted && name.starts_with("memfd:"));
        Ok(memfd.map(|name| (name.into(), false)).unwrap_or((path, deleted)))
    }

    pub fn cwd(&self, pid: u32) -> io::Result<Text> {
        Ok(self.through_live_thread(pid, |folder| target(&folder.join("cwd")))?.0)
    }
}

/// When a program has overwritten the NUL that ends its arguments, the kernel reads on into its
/// environment. So no more is asked for than the arguments took at exec.
pub(super) fn cmdline(folder: &Path, argv_bytes: Option<u64>) -> io::Result<(Vec<u8>, bool)> {
    let most = MAX_ARGV_BYTES + 1;
    let mut raw = vec![0; argv_bytes.map_or(most, |bytes| most.min(bytes as usize))];
    let len = File::open(folder.join("cmdline"))?.read(&mut raw)?;
    raw.truncate(len.min(MAX_ARGV_BYTES));
    let mut truncated = len > MAX_ARGV_BYTES || *raw.last().ok_or_else(gone)? != 0;

    let first_len = memchr::memchr(0, &raw).unwrap_or(raw.len());
    let (first, rest) = raw.split_at(first_len);
    if let (None, 0 | 1, Some(equals)) = (argv_bytes, rest.len(), memchr::memchr(b'=', first)) {
        // With the size unknown, a lone string may have run on into `NAME=value`.
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        raw.truncate(
            first[..equals].iter().rposition(|byte| !is_name(byte)).map_or(0, |at| at + 1),
        );
        truncated = true;
    } else if first.contains(&b' ') && rest.len() > 2 && rest.iter().all(|&byte| byte == 0) {
        // A title's padding is not a row of empty arguments.
        raw.truncate(first_len + 1);
        truncated = false;
    }
    Ok((raw, truncated))
}

/// Where a link of /proc leads, and whether that file has been unlinked.
fn target(link: &Path) -> io::Result<(Text, bool)> {
    let path = fs::read_link(link)?;
    let text = path.to_string_lossy();
    let Some(unmarked) = text.strip_suffix(" (deleted)") else { return Ok((text.into(), false)) };
    // The suffix is part of the name if that name leads to the same file, for us or for the process.
    let file = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let in_its_root = link.with_file_name("root").join(path.strip_prefix("/").unwrap_or(&path));
    let is_named_so = file(link)
        .is_some_and(|real| file(&path) == Some(real) || file(&in_its_root) == Some(real));
    Ok(if is_named_so { (text.into(), false) } else { (unmarked.into(), true) })
}
