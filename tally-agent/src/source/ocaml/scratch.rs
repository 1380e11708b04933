//! A temporary directory for the rings of a command's whole process tree.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{Builder, TempDir};

/// An OCaml program dies if it cannot create its ring, and may run as any user. So anyone who
/// knows the directory's name can write there, and only the tree's environment tells the name.
pub struct Scratch {
    unlisted: TempDir,
    rings: PathBuf,
}

impl Scratch {
    pub fn create() -> Result<Self> {
        let create = || {
            let unlisted = Builder::new().prefix("tally-ocaml-").tempdir()?;
            fs::set_permissions(&unlisted, Permissions::from_mode(0o711))?;
            let rings = Builder::new().prefix("").rand_bytes(20).tempdir_in(&unlisted)?.keep();
            fs::set_permissions(&rings, Permissions::from_mode(0o1733))?;
            std::io::Result::Ok(Self { unlisted, rings })
        };
        create().context("cannot create a temporary directory for OCaml's rings")
    }

    pub fn path(&self) -> &Path {
        &self.rings
    }

    /// The variables that make OCaml programs log here, and leave their files when they end.
    pub fn environment(&self) -> [(&'static str, &OsStr); 3] {
        [
            ("OCAML_RUNTIME_EVENTS_START", "1".as_ref()),
            ("OCAML_RUNTIME_EVENTS_PRESERVE", "1".as_ref()),
            ("OCAML_RUNTIME_EVENTS_DIR", self.rings.as_ref()),
        ]
    }

    /// Empties the directory but keeps it, for processes that outlive the command.
    pub fn leave(self) {
        for entry in fs::read_dir(&self.rings).into_iter().flatten().flatten() {
            fs::remove_file(entry.path()).ok();
        }
        let path = self.unlisted.keep();
        log::warn!("kept {}: processes that still run need it to start OCaml", path.display());
    }
}
