//! Makes sure that a tool is there. Every function is quick when it already is.
//!
//! All but system packages go into one cache, which checkouts share: `$TALLY_CACHE`, or else
//! `tally` under the user's cache directory. Deleting it is always safe.

pub mod conda;
pub mod debian;
pub mod duckdb;
pub mod npm;
pub mod pypi;
pub mod rust;
pub mod unpacked;

use anyhow::{Context, Result};
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub fn cache() -> Result<PathBuf> {
    let cache = env::var_os("TALLY_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(env::var_os("XDG_CACHE_HOME")?).join("tally")))
        .or_else(|| Some(env::home_dir()?.join(".cache/tally")))
        .context("no home directory: set TALLY_CACHE")?;
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    Ok(std::path::absolute(cache)?)
}

/// The cache's directory for `name`, which `fill` creates unless an earlier call finished doing so.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._+".contains(c), "-");
    let dir = cache()?.join(&name);
    let finished = dir.join(".finished");
    let _lock = lock(&name)?;
    if !finished.exists() {
        eprintln!("xtask: fetching {name}");
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fill(&dir).with_context(|| format!("cannot install {name}"))?;
        File::create(finished)?;
    }
    Ok(dir)
}

/// Keeps other threads and other xtasks away from `name` until the file is dropped.
fn lock(name: &str) -> Result<File> {
    let file = File::create(cache()?.join(format!(".{name}.lock")))?;
    file.lock()?;
    Ok(file)
}
