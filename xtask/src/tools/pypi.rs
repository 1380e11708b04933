//! Python packages.

use crate::shell::Run;
use anyhow::{Context, Result};
use std::io;
use std::path::PathBuf;
use std::process::Command;

/// A virtual environment with `packages`, such as `jsonschema==4.25.1`. Its programs are in `bin`.
pub fn venv(packages: &[&str]) -> Result<PathBuf> {
    super::cached(&format!("pypi-{}", packages.join("+")), |dir| {
        let created = Command::new("python3").args(["-m", "venv"]).arg(dir).run();
        created.context("Python 3 and its venv module are needed (Debian: python3-venv)")?;
        Command::new(dir.join("bin/pip"))
            .args(["install", "--quiet"])
            .args(packages)
            .stdout(io::stderr())
            .run()
    })
}
