//! npm packages.

use crate::shell::{Run, on_path};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// The directory of one package's own files. None of its scripts has run.
pub fn files(package: &str, version: &str) -> Result<PathBuf> {
    if !on_path("npm") {
        super::debian::install(&["npm"])?;
    }
    let prefix = super::cached(&format!("npm-{package}-{version}"), |prefix| {
        Command::new("npm")
            .args(["install", "--silent", "--ignore-scripts", "--no-audit", "--prefix"])
            .arg(prefix)
            .arg(format!("{package}@{version}"))
            .run()
    })?;
    Ok(prefix.join("node_modules").join(package))
}
