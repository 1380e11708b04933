//! What /proc says of a live process.
//!
//! Files are read as bytes, since names in them need not be UTF-8, and only the wanted fields are
//! parsed.

mod command;
mod counters;
mod mappings;
mod memory;
mod owner;
mod sampler;
mod stat;
mod table;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use mappings::Mapping;
pub use memory::Sizes;
pub use owner::Owner;
pub use sampler::Sampler;
use stat::Stat;

/// A mounted procfs, or a folder that looks like one.
#[derive(Clone, Debug)]
pub struct Proc {
    root: PathBuf,
}

impl Default for Proc {
    fn default() -> Self {
        Self::at("/proc")
    }
}

impl Proc {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Every process, kernel threads included.
    pub fn pids(&self) -> io::Result<Vec<u32>> {
        numbered_entries(&self.root)
    }

    /// The process that a thread belongs to.
    pub fn process_of(&self, tid: u32) -> io::Result<u32> {
        let status = read_whole(&self.folder(tid).join("status"))?;
        let [tgid] = table::values(&status, ["Tgid"]);
        tgid.and_then(|text| table::numbers(text).next()).map(|pid| pid as u32).ok_or_else(gone)
    }

    fn folder(&self, pid: u32) -> PathBuf {
        self.root.join(itoa::Buffer::new().format(pid))
    }

    /// Once the main thread has exited, the address space shows only in the other threads' folders.
    fn through_live_thread<T>(
        &self,
        pid: u32,
        read: impl Fn(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let folder = self.folder(pid);
        read(&folder).or_else(|error| {
            if !is_gone(&error) {
                return Err(error);
            }
            let others = numbered_entries(&folder.join("task"))?.into_iter().filter(|&t| t != pid);
            let mut results = others.map(|tid| read(&folder.join(format!("task/{tid}"))));
            results.find(|result| !result.as_ref().is_err_and(is_gone)).unwrap_or(Err(error))
        })
    }
}

/// Whether an error means that the process has ended, or has no address space.
pub fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ESRCH)
}

fn gone() -> io::Error {
    io::Error::from_raw_os_error(libc::ESRCH)
}

fn numbered_entries(folder: &Path) -> io::Result<Vec<u32>> {
    let entries = fs::read_dir(folder)?.map_while(Result::ok);
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// Reads a file that the kernel generates in one piece, so that a short read is its end.
fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut page) = (File::open(path)?, [0; 4096]);
    let len = file.read(&mut page)?;
    let mut bytes = page[..len].to_vec();
    if len == page.len() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
