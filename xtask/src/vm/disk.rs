//! A guest's root disk, made without mounting anything.

use super::Guest;
use crate::shell::{Run, copy};
use crate::tools::{debian, unpacked};
use anyhow::Result;
use std::fs::{self, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;
use tempfile::NamedTempFile;

/// The host's own shell and commands, so that a test means the same in both places.
const PACKAGES: [&str; 3] = ["dash", "coreutils", "busybox-static"];
/// The start and length in MiB of the root, and of a blank partition for tests. Two disks would
/// race for their names.
const PARTITIONS: [(u32, u32); 2] = [(1, 4096), (4097, 256)];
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
    let [(start, length), (last_start, last_length)] = PARTITIONS;
    disk.as_file().set_len(u64::from(last_start + last_length) << 20)?;
    disk.as_file().write_all_at(&partition_table(), 446)?;
    Command::new("/sbin/mke2fs")
        .args(["-qF", "-t", "ext4", "-O", "^has_journal", "-E", &format!("offset={}", start << 20)])
        .args(["-d".as_ref(), root.as_path(), disk.path()])
        .arg(format!("{length}M"))
        .read()?;
    Ok(disk)
}

/// The end of a master boot record.
fn partition_table() -> Vec<u8> {
    const LINUX: u32 = 0x83;
    const SECTORS_PER_MIB: u32 = 2048;
    let entries = PARTITIONS
        .map(|(start, length)| [0, LINUX, start * SECTORS_PER_MIB, length * SECTORS_PER_MIB]);
    let mut table: Vec<u8> =
        entries.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    table.resize(64, 0);
    table.extend([0x55, 0xaa]);
    table
}
