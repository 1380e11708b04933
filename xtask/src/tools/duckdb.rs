//! DuckDB, the oracle and the peer of `tally report`.

use crate::shell::Run;
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// The native shell, without the Python script that the package puts in front of it.
pub fn shell() -> Result<PathBuf> {
    let python = super::pypi::venv(&["duckdb-cli==2.0.1"])?.join("bin/python");
    let find = "import duckdb_cli; print(duckdb_cli.__path__[0])";
    Ok(PathBuf::from(Command::new(python).args(["-c", find]).read()?).join("duckdb"))
}
