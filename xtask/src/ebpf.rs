//! Builds the probes into the object that the agent embeds.
//!
//! The object is committed, so that `cargo build` needs nothing but stable Rust.

use crate::shell::{Run, cargo, root, target_dir};
use crate::tools::rust;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::process::Command;

const OBJECT: &str = "tally-agent/src/probe/tally.bpf.o";
const TARGET: &str = "bpfel-unknown-none";
/// The compiler of the committed object. Any other gives other bytes.
const RUSTC: &str = "1.95.0";
const LINKER: &str = "0.10.3";

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if the committed object is not what the source gives
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.check {
        return check();
    }
    let rustc = rust::version()?;
    if rustc != RUSTC {
        eprintln!("xtask: this is rustc {rustc}; commit only an object built with {RUSTC}");
    }
    let (object, path) = (build()?, root().join(OBJECT));
    // Rewriting the same bytes would make cargo rebuild the agent.
    if fs::read(&path).ok().as_ref() != Some(&object) {
        fs::write(&path, &object).with_context(|| format!("cannot write {OBJECT}"))?;
    }
    eprintln!("xtask: {OBJECT}: {} bytes", object.len());
    Ok(())
}

pub fn check() -> Result<()> {
    let rustc = rust::version()?;
    if rustc != RUSTC {
        return crate::skip(&format!(
            "{OBJECT} can be checked only with rustc {RUSTC}, and this is {rustc}"
        ));
    }
    let committed =
        fs::read(root().join(OBJECT)).with_context(|| format!("cannot read {OBJECT}"))?;
    ensure!(committed == build()?, "{OBJECT} is stale: run `cargo xtask ebpf`");
    Ok(())
}

fn build() -> Result<Vec<u8>> {
    let linker = rust::program("bpf-linker", LINKER)?;
    probe_cargo("build")?.env("CARGO_TARGET_BPFEL_UNKNOWN_NONE_LINKER", linker).run()?;
    let linked = target_dir().join("ebpf").join(TARGET).join("release/tally-ebpf");
    let stripped = linked.with_extension("o");
    rust::objcopy()?.arg("--strip-debug").args([&linked, &stripped]).run()?;
    Ok(fs::read(stripped)?)
}

/// A cargo subcommand, set up for the probes' crate and target.
pub fn probe_cargo(subcommand: &str) -> Result<Command> {
    let rustflags = [
        // The probes read no registers, so the object is the same for every architecture.
        "--cfg=bpf_target_arch=\"x86_64\"",
        // Atomics that return a value, from Linux 5.12.
        "-Ctarget-cpu=v3",
        // The linker derives BTF from the debug information.
        "-Cdebuginfo=2",
        "-Clink-arg=--btf",
    ];
    let mut cargo = cargo();
    cargo
        .current_dir(root().join("tally-ebpf"))
        .args([subcommand, "--release", "--target", TARGET])
        .env("CARGO_TARGET_DIR", target_dir().join("ebpf"))
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .env("RUSTC_WRAPPER", root().join("xtask/src/reproducible-rustc.sh"));
    rust::build_std(&mut cargo, "core")?;
    Ok(cargo)
}
