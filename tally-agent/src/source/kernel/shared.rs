//! The switch that arms the probes, and their running totals of what they lost.

use anyhow::Result;
use aya::maps::{Array, Map, MapData};
use tally_common::control::{Lost, Shared};

use crate::event::Loss;
use crate::source::clock;

const NAMES: [(Lost, &str, &str); Lost::COUNT] = [
    (Lost::ForkInRing, "ring", "fork"),
    (Lost::ExecInRing, "ring", "exec"),
    (Lost::ExitInRing, "ring", "exit"),
    (Lost::TaskInMap, "map", "task"),
    (Lost::ExitInMap, "map", "exit"),
];

type Words = [u64; size_of::<Shared>() / 8];

pub struct SharedState {
    map: Array<MapData, Words>,
    reported: Shared,
}

impl SharedState {
    pub fn new(map: Map) -> Result<Self> {
        Ok(Self { map: map.try_into()?, reported: Shared::default() })
    }

    /// Lets the probes start tracking, and returns the time.
    pub fn arm(&mut self) -> Result<u64> {
        self.reported.armed_at_ns = clock::boot_ns();
        self.map.set(0, bytemuck::cast::<_, Words>(self.reported), 0)?;
        Ok(self.reported.armed_at_ns)
    }

    pub fn take_losses(&mut self) -> Result<Vec<Loss>> {
        let shared: Shared = bytemuck::cast(self.map.get(&0, 0)?);
        let losses = NAMES.into_iter().filter_map(|(lost, stage, what)| {
            let (now, reported) =
                (shared.losses[lost as usize], &mut self.reported.losses[lost as usize]);
            let mut loss = Loss::of(stage, what, now.count - reported.count)?;
            if what == "exit" {
                loss.cpu_ns = Some(now.cpu_ns - reported.cpu_ns);
                loss.cpu_delta_ns = Some(now.cpu_delta_ns - reported.cpu_delta_ns);
            }
            *reported = now;
            Some(loss)
        });
        Ok(losses.collect())
    }
}
