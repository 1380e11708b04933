//! Each mapping of a process, from smaps.

use std::{fs, io};

use serde::Serialize;

use super::memory::smaps_entry;
use super::{Proc, gone, table};
use crate::event::{Smaps, Text};

/// Escaped for JSON, a name of this length still fits in a line.
const MAX_NAME_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mapping {
    /// `START-END` in hexadecimal: JSON's numbers cannot hold every address.
    pub address: Text,
    pub permissions: Text,
    /// Into the file.
    pub offset: u64,
    /// A file path, a name such as `[heap]`, or `[anon]`.
    pub mapping: Text,
    #[serde(flatten)]
    pub sizes: Smaps,
}

impl Proc {
    /// Walks the process's page tables, as [`Proc::smaps`] does.
    pub fn mappings(&self, pid: u32) -> io::Result<Vec<Mapping>> {
        self.through_live_thread(pid, |folder| {
            let mappings = parse(&fs::read(folder.join("smaps"))?);
            if mappings.is_empty() { Err(gone()) } else { Ok(mappings) }
        })
    }
}

fn parse(smaps: &[u8]) -> Vec<Mapping> {
    let mut starts = Vec::new();
    let mut at = 0;
    for line in table::lines(smaps) {
        // A heading starts with an address; any other line with `Key:`.
        if line.iter().find(|byte| matches!(byte, b' ' | b':')) == Some(&b' ') {
            starts.push(at);
        }
        at += line.len() + 1;
    }
    starts.push(smaps.len());
    starts.windows(2).filter_map(|entry| mapping(&smaps[entry[0]..entry[1]])).collect()
}

fn mapping(entry: &[u8]) -> Option<Mapping> {
    let (heading, sizes) = entry.split_at(memchr::memchr(b'\n', entry)?);
    let heading = String::from_utf8_lossy(heading);
    let mut columns = heading.splitn(6, ' ');
    let (address, permissions, offset) = (columns.next()?, columns.next()?, columns.next()?);
    let name = columns.nth(2).map(str::trim_start).filter(|name| !name.is_empty());
    let [vss_bytes] = table::sizes(sizes, ["Size"]);
    Some(Mapping {
        address: address.into(),
        permissions: permissions.into(),
        offset: u64::from_str_radix(offset, 16).ok()?,
        mapping: name
            .map_or("[anon]", |name| &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
            .into(),
        sizes: smaps_entry(sizes, vss_bytes?)?,
    })
}
