//! Boots a guest, and reads its console.

use super::guest::{Guest, Outcome};
use crate::arch::Arch;
use crate::shell::on_path;
use crate::tools::debian;
use anyhow::{Context, Result};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

const VERDICT: &str = "tally-guest-verdict: ";

const KERNEL_ARGS: &[&str] = &[
    "root=/dev/nvme0n1p1 rootwait rw rootflags=noinit_itable init=/guest/init",
    // A kernel fault ends QEMU, and so fails the guest. Nothing milder is printed.
    "oops=panic panic=-1 loglevel=3",
    // QEMU translates a program again for every address that it is loaded at.
    "norandmaps mitigations=off cryptomgr.notests init_on_alloc=0",
    // A busy host looks like broken hardware.
    "no_timer_check tsc=reliable nosoftlockup nvme_core.io_timeout=600 nvme_core.admin_timeout=600",
    "rcupdate.rcu_cpu_stall_suppress=1",
];

pub fn boot(guest: &Guest, disk: &Path) -> Result<Outcome> {
    let mut qemu = command(guest, disk)?.spawn().context("cannot start QEMU")?;
    let console = qemu.stdout.take().expect("stdout is a pipe");
    let (done, wait) = mpsc::channel();
    thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let outcome = read_console(console, &guest.prefix);
            let _ = done.send(());
            outcome
        });
        if wait.recv_timeout(guest.timeout) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("{}xtask: no verdict after {:?}", guest.prefix, guest.timeout);
        }
        qemu.kill()?;
        qemu.wait()?;
        Ok(reader.join().expect("read the console"))
    })
}

/// The emulator's name, once it is installed.
pub fn program(arch: Arch) -> Result<String> {
    let program = format!("qemu-system-{}", arch.machine());
    if !on_path(&program) {
        debian::install(&[if arch == Arch::Amd64 {
            "qemu-system-x86"
        } else {
            "qemu-system-arm"
        }])?;
    }
    Ok(program)
}

fn command(guest: &Guest, disk: &Path) -> Result<Command> {
    let arch = guest.kernel.arch();
    let (machine, cpu, console) = match arch {
        Arch::Amd64 => ("q35", "qemu64", "console=ttyS0"),
        Arch::Arm64 => ("virt", "cortex-a72", "console=ttyAMA0"),
    };
    let ci = std::env::var("CI").map(|ci| format!("CI={ci}")).unwrap_or_default();
    let kernel_args =
        [console, &KERNEL_ARGS.join(" "), &ci, &guest.kernel_args.join(" ")].join(" ");
    let mut qemu = Command::new(program(arch)?);
    // With a thread per CPU, QEMU 7.2 can run a stale translation of kernel code that another CPU
    // is patching, as attaching a probe does. The guest then dies of `Oops: int3`.
    qemu.args(["-accel", "tcg,thread=single", "-machine", machine, "-cpu", cpu, "-m", "2G"])
        .args(["-smp", &guest.cpus.to_string(), "-nic", "none", "-display", "none"])
        .args(["-nodefaults", "-no-reboot", "-serial", "stdio"])
        .args(["-device", "nvme,serial=root,drive=root", "-drive"])
        .arg(format!("id=root,if=none,format=raw,cache=unsafe,file={}", disk.display()))
        .args(["-append", &kernel_args, "-kernel"])
        .arg(guest.kernel.image()?)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { qemu.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
    Ok(qemu)
}

/// Echoes lines until the verdict, or until QEMU ends.
fn read_console(console: impl Read, prefix: &str) -> Outcome {
    let mut lines = Vec::new();
    for line in BufReader::new(console).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        if let Some(status) = line.strip_prefix(VERDICT) {
            return Outcome { verdict: status.parse().ok(), lines };
        }
        println!("{prefix}{line}");
        lines.push(line);
    }
    Outcome { verdict: None, lines }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_verdict_of_zero_passes() {
        let passes = |console: &str| read_console(console.as_bytes(), "").check().is_ok();
        assert!(passes("all is well\r\ntally-guest-verdict: 0\r\n"));
        assert!(!passes("all is well\r\ntally-guest-verdict: 101\r\n"));
        assert!(!passes("all is well\r\nKernel panic\r\n"));
        assert!(!passes("all is well\r\ntally-guest-verdict: "));
    }
}
