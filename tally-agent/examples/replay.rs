//! Times the user-space pipeline on one core: captures what the probes send while a command runs,
//! then passes those bytes through the model and the output again and again.
//!
//! Usage, as root: `replay json|ecs CMD…`. It prints exits a second.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use tally::encode::Format;
use tally::event::Consumer;
use tally::model::argv::ArgvPolicy;
use tally::output::{self, Output};
use tally::pipeline::{self, Settings};
use tally::probe::{self, Probes, Tree};
use tally::source::clock;
use tally::source::kernel::Message;

const PASSES: u32 = 300;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [format, program, rest @ ..] = &arguments[..] else {
        anyhow::bail!("replay FORMAT CMD…")
    };
    let format = Format::from_str(format, false).ok().context("no such format")?;
    let settings = Settings {
        probes: probe::Settings { tree: Tree::Children, ..probe::Settings::default() },
        argv_policy: ArgvPolicy::default(),
        sample_interval: std::time::Duration::MAX,
    };
    let mut probes = Probes::attach(&settings.probes)?;
    Command::new(program).args(rest).stdout(Stdio::null()).status()?;
    ensure!(probes.take_losses()?.is_empty(), "the command overflowed the ring");

    // Words, because messages are aligned to 8 as they are in the ring.
    let (mut ring, mut messages) = (Vec::<u64>::new(), Vec::new());
    probes.lifecycle.drain(|bytes| {
        let start = 8 * ring.len();
        ring.resize(ring.len() + bytes.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut ring)[start..][..bytes.len()].copy_from_slice(bytes);
        messages.push(start..start + bytes.len());
        Ok(())
    })?;
    let ring: &[u8] = bytemuck::cast_slice(&ring);

    // The writing thread inherits this.
    let mut one_cpu = CpuSet::new();
    one_cpu.set(sched_getcpu()?)?;
    sched_setaffinity(Pid::from_raw(0), &one_cpu)?;
    let mut table = pipeline::table(&probes, &settings, &pipeline::boot_id()?);
    let null = File::options().write(true).open("/dev/null")?;
    let mut output = Output::to_file(null, output::Settings { format, ..Default::default() })?;

    let began = Instant::now();
    for _ in 0..PASSES {
        for message in &messages {
            table.apply(Message::parse(&ring[message.clone()])?, &mut |record| {
                output.accept(record)
            });
        }
        table.due_looks(clock::boot_ns() + u64::from(u32::MAX));
        output.flush()?;
    }
    let written = output.totals().exits_written;
    output.finish()?;
    println!("{:.0}", written as f64 / began.elapsed().as_secs_f64());
    Ok(())
}
