//! The one ring through which forks, execs and exits arrive in order.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Result;
use aya::maps::{Map, MapData, RingBuf};

pub struct Lifecycle {
    ring: RingBuf<MapData>,
    capacity_bytes: usize,
}

impl Lifecycle {
    pub fn new(map: Map, capacity_bytes: u32) -> Result<Self> {
        Ok(Self { ring: map.try_into()?, capacity_bytes: capacity_bytes as usize })
    }

    /// Delivers at least every message that is in the ring now. It stops after one ring's worth, so
    /// that a storm cannot hold it for ever.
    pub fn drain(&mut self, mut deliver: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut read_bytes = 0;
        while read_bytes < self.capacity_bytes
            && let Some(record) = self.ring.next()
        {
            read_bytes += record.len();
            deliver(&record)?;
        }
        Ok(())
    }
}

impl AsFd for Lifecycle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}
