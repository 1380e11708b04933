//! Parts of the Rust toolchain, and programs from crates.io.

use super::conda;
use crate::shell::{Run, cargo, root};
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

fn ask_rustc(question: &str) -> Result<String> {
    Command::new("rustc").current_dir(root()).arg(question).read()
}

/// Such as `1.95.0`.
pub fn version() -> Result<String> {
    Ok(ask_rustc("--version")?.split(' ').nth(1).context("rustc gives no version")?.to_owned())
}

fn sysroot() -> Result<PathBuf> {
    ask_rustc("--print=sysroot").map(PathBuf::from)
}

/// The `llvm-objcopy` that comes with rustc.
pub fn objcopy() -> Result<Command> {
    let libraries = PathBuf::from(ask_rustc("--print=target-libdir")?);
    let mut objcopy = Command::new(libraries.with_file_name("bin").join("rust-objcopy"));
    objcopy.env("LD_LIBRARY_PATH", sysroot()?.join("lib"));
    Ok(objcopy)
}

/// Whether `rustup target add` has been run for `target`.
pub fn has_target(target: &str) -> Result<bool> {
    Ok(sysroot()?.join("lib/rustlib").join(target).exists())
}

/// Makes a cargo command compile `library`, `core` or `std`, from source.
pub fn build_std(cargo: &mut Command, library: &str) -> Result<()> {
    cargo.arg(format!("-Zbuild-std={library}")).env("RUSTC_BOOTSTRAP", "1");
    cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source()?);
    Ok(())
}

/// The toolchain's own copy, or else conda-forge's.
fn library_source() -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let own = sysroot()?.join(LIBRARY);
    if own.exists() {
        return Ok(own);
    }
    let copy = conda::files(&format!("rust-src={}", version()?));
    Ok(copy.context("rust-src is missing: run `rustup component add rust-src`")?.join(LIBRARY))
}

/// The program of a crate, built quickly rather than well.
pub fn program(name: &str, version: &str) -> Result<PathBuf> {
    let prefix = super::cached(&format!("{name}-{version}"), |prefix| {
        cargo()
            .args(["install", "--quiet", "--locked", name, "--version", version, "--root"])
            .arg(prefix)
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            .env("CARGO_PROFILE_RELEASE_LTO", "off")
            .run()
    })?;
    Ok(prefix.join("bin").join(name))
}
