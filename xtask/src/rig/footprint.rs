//! What /proc says of a tracer's memory and BPF objects.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::Run;

const MIB: f64 = (1 << 20) as f64;

pub struct Footprint(pub u32);

impl Footprint {
    /// Ring mappings are left out: they are counted with the maps, and are mapped twice.
    pub fn rss_mib(&self) -> Result<f64> {
        let (mut in_ring, mut kib) = (false, 0);
        for line in fs::read_to_string(format!("/proc/{}/smaps", self.0))?.lines() {
            if line.split(' ').next().is_some_and(|first| !first.ends_with(':')) {
                in_ring = line.ends_with("bpf-map");
            } else if !in_ring {
                kib += value(line, "Rss").unwrap_or(0);
            }
        }
        Ok((kib << 10) as f64 / MIB)
    }

    pub fn peak_rss_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        Ok((value(&status, "VmHWM").context("no VmHWM")? << 10) as f64 / MIB)
    }

    pub fn maps_mib(&self) -> Result<f64> {
        Ok(self.bpf_total("map_id", "memlock")? as f64 / MIB)
    }

    /// How many entries its hash maps hold.
    pub fn map_entries(&self) -> Result<usize> {
        const HASH: u64 = 1;
        let hashes =
            self.bpf_objects("map_id", "map_type")?.into_iter().filter(|map| map.1 == HASH);
        let entries = |(id, _): (u64, u64)| -> Result<usize> {
            let mut dump = Command::new("bpftool");
            let dump = dump.args(["--json", "map", "dump", "id", &id.to_string()]).read()?;
            Ok(serde_json::from_str::<Vec<Value>>(&dump)?.len())
        };
        hashes.map(entries).sum()
    }

    pub(super) fn bpf_total(&self, id: &str, field: &str) -> Result<u64> {
        Ok(self.bpf_objects(id, field)?.values().sum())
    }

    /// One field of each program or map, by its id, since several descriptors can name one.
    fn bpf_objects(&self, id: &str, field: &str) -> Result<BTreeMap<u64, u64>> {
        let entries = fs::read_dir(format!("/proc/{}/fdinfo", self.0))?;
        let infos = entries.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok());
        Ok(infos.filter_map(|info| Some((value(&info, id)?, value(&info, field)?))).collect())
    }
}

fn value(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    rest.split_whitespace().next()?.parse().ok()
}
