//! A million mixed processes past two agents that are stopped, stalled and rotated meanwhile.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tally_tests::{Cgroup, wait_until};

use crate::rig::{self, Tracer, is_type, number};
use crate::tools::debian;

const ROUNDS: u64 = 10;
const WARM_UP_ROUNDS: u64 = 2;
/// Long enough for the ring to overflow.
const STOP: Duration = Duration::from_secs(8);
/// A process whose exit was lost is forgotten after two of these.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// How many processes to start
    #[arg(long, default_value_t = 1_000_000)]
    processes: u64,
    /// Soak this binary instead of building one
    #[arg(long, value_name = "FILE")]
    tally: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    debian::install(&["bpftool"])?;
    let tally = args.tally.as_ref().map_or_else(crate::build::release, |path| Ok(path.clone()))?;
    with_stalls(&tally, args.processes)?;
    at_full_speed(&tally, args.processes / 4)
}

fn with_stalls(tally: &Path, processes: u64) -> Result<()> {
    let (cgroup, folder) = (rig::scratch_cgroup()?, tempfile::tempdir()?);
    let watch = || {
        let mut watch = rig::watch(tally, &cgroup);
        watch.arg(format!("--sample-interval={}s", SAMPLE_INTERVAL.as_secs()));
        watch
    };
    let stall = Arc::new(Mutex::new(()));
    let gate = stall.clone();
    let piped = Tracer::start(&mut watch(), move |ledger: &mut Ledger, line| {
        drop(gate.lock());
        ledger.read(line);
    })?;
    let file = folder.path().join("records");
    let mut to_file = watch();
    to_file.args(["--rotate-size=8MiB", "--rotate-keep=1000", "-o"]).arg(&file);
    let filed = Tracer::spawn(&mut to_file, |_: &mut Ledger, _| {});
    wait_until("the file starts", || fs::metadata(&file).is_ok_and(|file| file.len() > 0));

    let (mut spawned, mut resting) = (0, Vec::new());
    let mut sleepers = cgroup.spawn(&mut rig::workload("sleepers 100")?);
    sleepers.read_line();
    for round in 1..=ROUNDS {
        let count = processes / ROUNDS;
        let mut storm = cgroup.spawn(&mut rig::workload(&format!("mixed --count {count}"))?);
        let stalled = (round % 2 == 0).then(|| stall.lock());
        if stalled.is_none() {
            [&piped, &filed].iter().for_each(|agent| agent.process.pause());
            sleep(STOP);
            [&piped, &filed].iter().for_each(|agent| agent.process.resume());
        }
        spawned += storm.read_json()["processes"].as_u64().context("no count")? + 1;
        storm.wait();
        drop(stalled);
        if round == WARM_UP_ROUNDS || round == ROUNDS {
            sleep(3 * SAMPLE_INTERVAL);
            resting.push([at_rest(&piped)?, at_rest(&filed)?]);
        }
    }
    drop(sleepers);
    cgroup.wait_until_empty();
    spawned += 101;

    let (from_pipe, mut from_files) = (piped.stop()?, filed.stop()?);
    for entry in fs::read_dir(folder.path())? {
        let lines = BufReader::new(File::open(entry?.path())?).lines();
        lines.into_iter().try_for_each(|line| line.map(|line| from_files.read(&line)))?;
    }
    println!("{} files", fs::read_dir(folder.path())?.count());
    for (index, (name, ledger)) in [("pipe", from_pipe), ("files", from_files)].iter().enumerate() {
        ledger.check(name, spawned)?;
        let (warm, end) = (resting[0][index], resting[1][index]);
        println!("  RSS {:.1} → {:.1} MiB, map entries {} → {}", warm[0], end[0], warm[1], end[1]);
        ensure!(end[0] <= warm[0] * 1.1 && end[1] <= warm[1] * 1.1, "it grew by more than a tenth");
    }
    Ok(())
}

/// Bare forks are the fastest that processes can end.
fn at_full_speed(tally: &Path, processes: u64) -> Result<()> {
    let cgroup: Cgroup = rig::scratch_cgroup()?;
    let agent = Tracer::start(&mut rig::watch(tally, &cgroup), Ledger::read)?;
    let lines = cgroup.run_json(&mut rig::workload(&format!("vforks --count {processes}"))?);
    let rate = processes as f64 * 1e9 / rig::figure(&lines, "elapsed_ns")?;
    let ledger = agent.stop()?;
    ledger.check(&format!("{rate:.0} exits a second"), processes + 1)?;
    ensure!(ledger.written == processes + 1 && ledger.losses == 0, "something was lost");
    Ok(())
}

fn at_rest<T>(agent: &Tracer<T>) -> Result<[f64; 2]> {
    Ok([agent.footprint().rss_mib()?, agent.footprint().map_entries()? as f64])
}

#[derive(Default)]
struct Ledger {
    ids: HashSet<Box<str>>,
    written: u64,
    rolled_up: u64,
    lost: u64,
    /// `loss` records of any kind.
    losses: u64,
}

impl Ledger {
    fn read(&mut self, line: &str) {
        let count = || number(line, "count").unwrap_or(0);
        if is_type(line, "exit") {
            self.written += 1;
            let id = line.split_once("\"id\":\"").and_then(|(_, rest)| rest.split('"').next());
            self.ids.extend(id.map(Box::from));
        } else if is_type(line, "rollup") {
            self.rolled_up += count();
        } else if is_type(line, "loss") {
            self.losses += 1;
            self.lost += if line.contains("\"what\":\"exit\"") { count() } else { 0 };
        }
    }

    fn check(&self, name: &str, spawned: u64) -> Result<()> {
        let Self { written, rolled_up, lost, .. } = *self;
        println!(
            "{name}: {spawned} spawned; {written} written, {rolled_up} rolled up, {lost} lost"
        );
        ensure!(written + rolled_up + lost == spawned, "they do not add up");
        ensure!(self.ids.len() as u64 == written, "some were written twice");
        Ok(())
    }
}
