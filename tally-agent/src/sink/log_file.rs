//! A named file: who may read it, and how it is rotated.

use std::fs::{File, Permissions};
use std::io::Result;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, renameat};
use nix::sys::stat::fstatat;

use super::path::Entry;

#[derive(Clone, Debug)]
pub struct LogFile {
    pub path: PathBuf,
    /// Without it, a new file is 0600 and an existing one stays as it is.
    pub mode: Option<u32>,
    pub group: Option<u32>,
    pub rotation: Option<Rotation>,
}

/// `FILE` becomes `FILE.1`, that becomes `FILE.2`, and so on up to `FILE.keep`.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    pub size_bytes: u64,
    pub keep: u32,
}

impl LogFile {
    pub fn open(&self) -> Result<File> {
        let (file, created) = Entry::resolve(&self.path)?.open()?;
        if file.metadata()?.is_file() {
            if self.group.is_some() {
                fchown(&file, None, self.group)?;
            }
            if let Some(mode) = self.mode.or(created.then_some(0o600)) {
                file.set_permissions(Permissions::from_mode(mode))?;
            }
        }
        Ok(file)
    }

    /// Moves `current` out of the way, unless someone else already has.
    pub fn shift(&self, current: &File) -> Result<()> {
        let Entry { directory, name } = Entry::resolve(&self.path)?;
        let generation = |age: u32| {
            let mut name = name.clone();
            if age > 0 {
                name.push(format!(".{age}"));
            }
            name
        };
        let status = |age| fstatat(&directory, &*generation(age), AtFlags::AT_SYMLINK_NOFOLLOW);
        let ours = current.metadata()?;
        match status(0) {
            Ok(named) if (named.st_dev, named.st_ino) == (ours.dev(), ours.ino()) => {}
            Ok(_) | Err(Errno::ENOENT) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        // Stopping at the first gap means that a retry after a failure pushes out nothing more.
        let keep = self.rotation.map_or(1, |rotation| rotation.keep);
        let free = (1..keep).find(|&age| status(age).is_err()).unwrap_or(keep);
        for age in (0..free).rev() {
            renameat(&directory, &*generation(age), &directory, &*generation(age + 1))?;
        }
        Ok(())
    }
}
