//! The checks that run no test.

use crate::ebpf;
use crate::shell::{Run, cargo};
use anyhow::Result;

pub fn run() -> Result<()> {
    const DENY_WARNINGS: [&str; 4] = ["--locked", "--", "-D", "warnings"];
    cargo().args(["fmt", "--all", "--check"]).run()?;
    cargo().args(["fmt", "--check", "--manifest-path=tally-ebpf/Cargo.toml"]).run()?;
    cargo().args(["clippy", "--workspace", "--all-targets"]).args(DENY_WARNINGS).run()?;
    ebpf::probe_cargo("clippy")?.args(DENY_WARNINGS).run()?;
    ebpf::check()
}
