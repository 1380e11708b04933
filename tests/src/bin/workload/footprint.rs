//! Processes whose memory is hard to measure.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::MapFlags;
use serde_json::json;
use tally_tests::{Usage, allowed_cpus, pin_to};

use crate::basics::{fork, ready};
use crate::memory::{PAGE, Region};
use crate::storm::{on_path, reap};

#[derive(Clone, Copy, ValueEnum)]
pub enum Filling {
    Stores,
    Read,
    Populate,
}

/// Reports its exact resident size while the memory is held, and frees it before it exits.
pub fn fill(how: Filling, mebibytes: usize, hold_ms: u64) -> anyhow::Result<()> {
    pin_to(allowed_cpus()[0]);
    let populate = matches!(how, Filling::Populate);
    let flags = if populate { MapFlags::MAP_POPULATE } else { MapFlags::empty() };
    let mut region = Region::new(mebibytes << 20, flags);
    match how {
        Filling::Stores => region.touch(),
        Filling::Read => File::open("/dev/zero")?.read_exact(region.bytes())?,
        Filling::Populate => {}
    }
    let sums = fs::read_to_string("/proc/self/smaps_rollup")?;
    let rss_kib: u64 =
        sums.split_whitespace().skip_while(|&word| word != "Rss:").nth(1).unwrap().parse()?;
    println!("{}", json!({ "rss_bytes": rss_kib * 1024 }));
    std::thread::sleep(Duration::from_millis(hold_ms));
    Ok(())
}

/// Reports the `wait4` figures of `true`, started by `posix_spawn` and then by fork and exec.
pub fn large_parent(mebibytes: usize) {
    let _region = Region::filled(mebibytes << 20);
    let mut command = Command::new(on_path("true"));
    println!("{}", reap(&mut command).to_json());
    println!("{}", Usage::reap(fork(|| _ = command.exec())).to_json());
}

/// Shares some pages with one child and none with any other process, so that nothing else on the
/// machine can move its PSS or USS; then waits.
pub fn share() -> anyhow::Result<()> {
    for line in fs::read_to_string("/proc/self/maps")?.lines() {
        let mut bounds = line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16));
        let (start, end) = (bounds.next().unwrap()?, bounds.next().unwrap()?);
        let (address, length) = (start as *mut libc::c_void, end - start);
        // SAFETY: no contents change: file pages become private copies, and the vDSO faults back.
        unsafe {
            if line.contains('/') {
                libc::mprotect(
                    address,
                    length,
                    libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
                );
                libc::madvise(address, length, libc::MADV_POPULATE_WRITE);
            } else if line.ends_with("[vdso]") {
                libc::madvise(address, length, libc::MADV_DONTNEED);
            }
        }
    }
    let _shared = Region::filled(4 << 20);
    let child = fork(|| _ = nix::sys::signal::raise(nix::sys::signal::SIGSTOP));
    let child = nix::unistd::Pid::from_raw(child as i32);
    nix::sys::wait::waitpid(child, Some(nix::sys::wait::WaitPidFlag::WUNTRACED))?;
    let _private = Region::filled(2 << 20);
    ready(json!({}));
    Ok(nix::sys::signal::kill(child, nix::sys::signal::SIGKILL)?)
}

/// Becomes this large by mapping the same few pages many times, which costs a reader of smaps as
/// much as real memory would. Then, for each line of stdin, times its own `mmap` calls for that
/// many milliseconds and reports the longest, less any wait for a CPU.
pub fn mmap_pauses(mebibytes: usize) -> anyhow::Result<()> {
    const PIECE: usize = 16 << 20;
    let piece = File::from(memfd_create("piece", MFdFlags::empty())?);
    piece.set_len(PIECE as u64)?;
    let flags = MapFlags::MAP_SHARED | MapFlags::MAP_POPULATE;
    let _views: Vec<_> =
        (0..(mebibytes << 20) / PIECE).map(|_| Region::of_file(&piece, flags)).collect();
    println!("{}", json!({}));

    let queued_ns = || {
        let schedstat = fs::read_to_string("/proc/self/schedstat").unwrap();
        schedstat.split(' ').nth(1).unwrap().parse::<u64>().unwrap()
    };
    for line in std::io::stdin().lines() {
        let end = Instant::now() + Duration::from_millis(line?.parse()?);
        let mut worst_ns = 0;
        while Instant::now() < end {
            let (queued_before, began) = (queued_ns(), Instant::now());
            drop(Region::new(PAGE, MapFlags::empty()));
            let took_ns = began.elapsed().as_nanos() as u64;
            worst_ns = worst_ns.max(took_ns.saturating_sub(queued_ns() - queued_before));
        }
        println!("{}", json!({ "worst_ns": worst_ns }));
    }
    Ok(())
}
