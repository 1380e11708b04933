//! Reads this program's own page faults from the per-CPU rings, through a cursor.
//!
//! Build it with `cargo build --example fault_cursor`, and run it as root.

use std::collections::BTreeMap;
use std::hint::black_box;

use tally::probe::{Probes, Settings, Tree};
use tally::source::cursor::{Callbacks, Ring};
use tally::source::kernel::FaultRing;

#[derive(Default)]
struct FaultsByCpu(BTreeMap<usize, u64>);

impl Callbacks<FaultRing> for FaultsByCpu {
    fn event(&mut self, cpu: usize, _fault: <FaultRing as Ring>::Event<'_>) {
        *self.0.entry(cpu).or_default() += 1;
    }

    fn lost(&mut self, cpu: usize, faults: u64) {
        println!("the ring of CPU {cpu} had no room for {faults} faults");
    }
}

fn touch_fresh_memory() {
    black_box(vec![1u8; 64 << 20]);
}

fn main() -> anyhow::Result<()> {
    let tree = Tree::Pid(std::process::id());
    let mut probes = Probes::attach(&Settings { tree, fault_period: 1, ..Settings::default() })?;
    // The probes learn of processes older than themselves from a census.
    probes.census(|_| {})?;
    let (cursor, mut seen) = (&mut probes.faults, FaultsByCpu::default());

    touch_fresh_memory();
    println!("a poll of at most 100 delivered {}", cursor.read_poll(&mut seen, Some(100))?);
    println!("a poll without a limit delivered {}", cursor.read_poll(&mut seen, None)?);

    cursor.pause()?;
    touch_fresh_memory();
    cursor.resume()?;
    println!("after a pause it delivered {}", cursor.read_poll(&mut seen, None)?);
    println!("by CPU: {:?}", seen.0);
    Ok(())
}
