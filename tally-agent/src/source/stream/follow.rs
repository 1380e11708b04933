//! Reads a file as it grows and is rotated, like `tail -F`.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A reader that waits at the end of a regular file instead of ending.
pub struct Follow {
    path: PathBuf,
    file: File,
}

impl Follow {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), file: File::open(path)? })
    }

    /// The file that has taken this one's name, once its writer has moved on to it.
    fn successor(&self, current: &fs::Metadata) -> Option<File> {
        let named = fs::metadata(&self.path).ok()?;
        let is_new = (named.dev(), named.ino()) != (current.dev(), current.ino());
        (is_new && named.len() > 0).then(|| File::open(&self.path).ok())?
    }
}

impl Read for Follow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // Looked for before the read, so that the old file's last lines are not missed.
            let current = self.file.metadata()?;
            let successor = self.successor(&current);
            let count = self.file.read(buffer)?;
            if count > 0 || buffer.is_empty() || !current.is_file() {
                return Ok(count);
            }
            match successor {
                Some(file) => self.file = file,
                None if self.file.metadata()?.len() < self.file.stream_position()? => {
                    self.file.rewind()?
                }
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }
}
