//! Shares out the reading of /proc, which is nearly all kernel time.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;

/// Enough work to outweigh a wake-up.
const CHUNK: usize = 16;

const MAX_THREADS: usize = 8;

/// Gives `consume` the results in the order of `pids`. Each thread makes its own worker.
pub fn map<T: Send, Worker: FnMut(u32) -> T>(
    pids: &[u32],
    new_worker: impl Fn() -> Worker + Sync,
    mut consume: impl FnMut(u32, T) -> Result<()>,
) -> Result<()> {
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let threads = cpus.min(MAX_THREADS).min(pids.len() / CHUNK);
    // Without threads it also works where no more can be started.
    let mut own_worker = new_worker();
    thread::scope(|scope| {
        let start = |first: usize| {
            let (sender, receiver) = mpsc::sync_channel::<Vec<T>>(2);
            let (chunks, new_worker) =
                (pids.chunks(CHUNK).skip(first).step_by(threads), &new_worker);
            let work = move || {
                let mut worker = new_worker();
                let mut results =
                    chunks.map(|chunk| chunk.iter().map(|&pid| worker(pid)).collect());
                results.try_for_each(|results| sender.send(results).ok())
            };
            let _ = thread::Builder::new().spawn_scoped(scope, work);
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        let mut receivers = receivers.iter().cycle();
        pids.chunks(CHUNK).try_for_each(|chunk| {
            let results = receivers.next().and_then(|receiver| receiver.recv().ok());
            let results =
                results.unwrap_or_else(|| chunk.iter().map(|&pid| own_worker(pid)).collect());
            chunk.iter().zip(results).try_for_each(|(&pid, result)| consume(pid, result))
        })
    })
}
