//! A guest's root disk, made without mounting anything.

use super::Guest;
use crate::shell::{Run, copy};
use crate::tools::{debian, unpacked};
use anyhow::Result;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::NamedTempFile;

/// The host's own shell and commands, so that a test means the same in both places.
const PACKAGES: [&str; 3] = ["dash", "coreutils", "busybox-static"];
const PASSWD: &str = "root:x:0:0::/root:/bin/sh
daemon:x:1:1::/:/bin/false
nobody:x:65534:65534::/:/bin/false
";
const GROUP: &str = "root:x:0:\ndaemon:x:1:\nnogroup:x:65534:\n";

/// The guest's packages, unpacked.
pub fn base(guest: &Guest) -> Result<PathBuf> {
    let extra = guest.packages.iter().map(String::as_str);
    unpacked::root(guest.kernel.arch(), &Vec::from_iter(PACKAGES.into_iter().chain(extra)))
}

pub fn make(guest: &Guest, script: &str) -> Result<NamedTempFile> {
    debian::install(&["e2fsprogs"])?;
    let staging = tempfile::tempdir()?;
    let root = staging.path().join("root");
    Command::new("cp").arg("-a").arg(base(guest)?).arg(&root).run()?;
    for dir in ["dev", "guest", "mnt", "proc", "root", "run", "sys", "tmp", "var/tmp"] {
        fs::create_dir_all(root.join(dir))?;
    }
    let files = [
        ("etc/passwd", PASSWD, 0o644),
        ("etc/group", GROUP, 0o644),
        ("guest/init", include_str!("init.sh"), 0o755),
        ("guest/job", include_str!("job.sh"), 0o755),
        ("guest/script", script, 0o644),
    ];
    for (path, contents, mode) in files {
        fs::write(root.join(path), contents)?;
        fs::set_permissions(root.join(path), Permissions::from_mode(mode))?;
    }
    for (source, destination) in &guest.files {
        copy(source, &root.join(destination.strip_prefix("/").unwrap_or(destination)))?;
    }
    let disk = NamedTempFile::new()?;
    let options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d"];
    Command::new("/sbin/mke2fs").args(options).arg(&root).arg(disk.path()).arg("4G").read()?;
    Ok(disk)
}
