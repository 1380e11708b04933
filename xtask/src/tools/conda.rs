//! Programs from conda-forge.

use crate::shell::{Run, on_path};
use anyhow::{Result, ensure};
use std::io;
use std::path::PathBuf;
use std::process::Command;

pub const OCAML: &str = "ocaml=5.3.0";

/// The prefix of an environment with `packages`, such as `ocaml=5.3.0`, and all that they need.
pub fn environment(packages: &[&str]) -> Result<PathBuf> {
    create(packages, &[])
}

/// The prefix that holds one package's own files.
pub fn files(package: &str) -> Result<PathBuf> {
    create(&[package], &["--no-deps"])
}

fn create(packages: &[&str], options: &[&str]) -> Result<PathBuf> {
    super::cached(&format!("conda-{}", packages.join("+")), |prefix| {
        ensure!(on_path("micromamba"), "it comes from conda-forge, and micromamba is not on PATH");
        let _lock = super::lock("micromamba")?;
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .args(options)
            .args(packages)
            .stdout(io::stderr())
            .run()
    })
}
