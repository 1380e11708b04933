//! Builds of tally.

use crate::shell::{Run, cargo, target_dir};
use anyhow::Result;
use std::path::PathBuf;

/// The binary that `cargo build --release` gives.
pub fn release() -> Result<PathBuf> {
    cargo().args(["build", "--release"]).run()?;
    Ok(target_dir().join("release/tally"))
}
