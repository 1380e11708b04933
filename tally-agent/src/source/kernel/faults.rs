//! The per-CPU rings of page faults, for a [`Cursor`](crate::source::cursor::Cursor) to read.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, bail};
use aya::maps::{Array, ArrayOfMaps, Map, MapData, RingBuf};
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_RINGBUF;
use tally_common::message::Fault;

use super::RawPath;
use super::message::split;
use crate::source::cursor::{Progress, Ring};

/// One CPU's ring. Its losses are counted in faults that were sampled but not delivered.
pub struct FaultRing {
    cpu: u32,
    ring: RingBuf<MapData>,
    lost: Arc<ByCpu>,
    lost_so_far: u64,
    paused: Arc<Mutex<ByCpu>>,
}

type ByCpu = Array<MapData, u64>;

impl FaultRing {
    /// Makes a ring for each CPU, given the probes' maps of rings, losses and pauses.
    pub(crate) fn create_all(cpus: u32, bytes: u32, maps: [Map; 3]) -> Result<Vec<Self>> {
        let [Map::ArrayOfMaps(rings), lost, paused] = maps else {
            bail!("the probes' map of fault rings has the wrong type");
        };
        let lost = Arc::new(ByCpu::try_from(lost)?);
        let paused = Arc::new(Mutex::new(ByCpu::try_from(paused)?));
        let create = |cpu| -> Result<Self> {
            let shape = aya_obj::Map::new_from_params(BPF_MAP_TYPE_RINGBUF as u32, 0, 0, bytes, 0);
            let ring = MapData::create(shape, "FAULT_RING", None)?;
            let rings = MapData::from_fd(rings.fd().as_fd().try_clone_to_owned()?)?;
            ArrayOfMaps::<_, MapData>::try_from(Map::ArrayOfMaps(rings))?.set(cpu, &ring, 0)?;
            let ring = Map::RingBuf(ring).try_into()?;
            Ok(Self { cpu, ring, lost: lost.clone(), lost_so_far: 0, paused: paused.clone() })
        };
        // Each `set` waits for an RCU grace period, so they all wait for the same one.
        thread::scope(|scope| {
            let threads: Vec<_> = (0..cpus).map(|cpu| scope.spawn(move || create(cpu))).collect();
            let rings = threads.into_iter().map(|thread| thread.join().expect("it does not panic"));
            rings.collect::<Result<_>>().context("cannot make the fault rings")
        })
    }
}

impl Ring for FaultRing {
    /// The fault, and the path of the mapped file.
    type Event<'a> = (&'a Fault, RawPath<'a>);
    type Error = anyhow::Error;

    fn read(&mut self, max: usize, mut deliver: impl FnMut(Self::Event<'_>)) -> Result<Progress> {
        let mut progress = Progress::default();
        while progress.delivered < max
            && let Some(record) = self.ring.next()
        {
            let (fault, file) = split(&record).context("the probes sent a malformed fault")?;
            deliver((fault, RawPath(file)));
            progress.delivered += 1;
        }
        // Only a full ring loses anything, so an empty one saves the system call.
        if progress.delivered > 0 {
            let total = self.lost.get(&self.cpu, 0)?;
            progress.lost = total - std::mem::replace(&mut self.lost_so_far, total);
        }
        Ok(progress)
    }

    fn set_paused(&mut self, paused: bool) -> Result<()> {
        let mut flags = self.paused.lock().expect("nothing panics while holding it");
        Ok(flags.set(self.cpu, u64::from(paused), 0)?)
    }
}

impl AsFd for FaultRing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}
