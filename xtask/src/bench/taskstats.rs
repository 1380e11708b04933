//! How fast `tally taskstats read` converts a dump, and that its memory stays the same.

use super::{Comparison, seconds};
use crate::tools::debian;
use anyhow::Result;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

/// The version, the size, and the stray bytes after each struct.
const DUMPS: [(u16, usize, usize); 2] = [(14, 432, 4), (17, 688, 0)];

pub fn run(tally: &Path) -> Result<()> {
    debian::install(&["time"])?;
    let folder = tempfile::tempdir()?;
    let (dump, peak) = (folder.path().join("dump"), folder.path().join("peak"));
    for ((version, bytes, strays), records) in
        DUMPS.into_iter().flat_map(|d| [(d, 50_000), (d, 500_000)])
    {
        let mut file = BufWriter::new(File::create(&dump)?);
        for index in 0..records {
            file.write_all(&process(version, index)[..bytes + strays])?;
        }
        file.into_inner()?.sync_all()?;
        let convert = |options: &[&str]| {
            let mut command = Command::new("time");
            command.args(["--format=%M", "--output"]).arg(&peak).arg(tally);
            let took = seconds(command.args(["taskstats", "read"]).args(options).arg(&dump))?;
            let peak_kib: f64 = fs::read_to_string(&peak)?.trim().parse()?;
            Ok([f64::from(records) / took / 1e6, peak_kib / 1024.0])
        };
        Comparison::new(
            format!("Read {records} structs of version {version}"),
            ["million/s", "MiB"],
        )
        .contender("read", || convert(&[]))
        .contender("read --as-exits", || convert(&["--as-exits"]))
        .run(5)?;
    }
    Ok(())
}

/// A process's struct in which two counters in three are set, to numbers of up to ten digits.
fn process(version: u16, index: u32) -> [u8; 692] {
    let mut raw = [0; 692];
    let mut noise = u64::from(index);
    for offset in (16..80).chain(144..688).step_by(8) {
        noise =
            noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let value = if (noise >> 20) % 3 == 0 { 0 } else { noise >> (31 + (noise >> 10) % 32) };
        raw[offset..offset + 8].copy_from_slice(&value.to_ne_bytes());
    }
    let pid = (300 + index).to_ne_bytes();
    let last_thread = [0x20];
    for (offset, value) in [
        (0, &version.to_ne_bytes()[..]),
        (8, &last_thread),
        (80, b"cc1plus"),
        (128, &pid),
        (368, &pid),
    ] {
        raw[offset..offset + value.len()].copy_from_slice(value);
    }
    raw
}
