//! Builds of tally and its tests.

use crate::arch::Arch;
use crate::shell::{Run, cargo, target_dir};
use crate::tools::{debian, rust};
use anyhow::{Context, Result};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The binary that `cargo build --release` gives.
pub fn release() -> Result<PathBuf> {
    cargo().args(["build", "--release"]).run()?;
    Ok(target_dir().join("release/tally"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// Optimised and statically linked: what is tested is what is shipped.
    Static,
    /// Cargo's default, which shares its work with a plain `cargo test`.
    Dev,
}

#[derive(Clone, Copy)]
pub struct Build {
    pub arch: Arch,
    pub profile: Profile,
}

/// Programs by the name of their cargo target, such as `tally`, `workload` or `live`.
pub struct Programs(BTreeMap<String, PathBuf>);

impl Programs {
    pub fn get(&self, name: &str) -> Result<&Path> {
        self.0.get(name).map(PathBuf::as_path).with_context(|| format!("cargo built no {name}"))
    }
}

impl Build {
    /// Builds `tally`, the workloads and the named integration tests.
    pub fn programs(self, tests: &[&str]) -> Result<Programs> {
        let mut cargo = self.cargo("build")?;
        cargo.args(["--bins", "--message-format=json-render-diagnostics"]);
        // Cargo turns on the features of dev-dependencies only when it builds a test. Always
        // building one keeps the features, and so the compiled crates, the same for every task.
        cargo.arg("--test=live").args(tests.iter().map(|test| format!("--test={test}")));
        let programs = cargo.read()?.lines().filter_map(executable).collect();
        Ok(Programs(programs))
    }

    /// A cargo subcommand over every package but xtask.
    pub fn cargo(self, subcommand: &str) -> Result<Command> {
        let mut cargo = cargo();
        cargo.args([subcommand, "--workspace", "--exclude=xtask"]);
        if self.profile == Profile::Static {
            cargo.arg("--release");
        }
        self.aim(&mut cargo)?;
        Ok(cargo)
    }

    /// Gives a cargo command this build's target and linking.
    pub fn aim(self, cargo: &mut Command) -> Result<()> {
        let target = self.arch.rust_target();
        let setting = format!("CARGO_TARGET_{}", target.to_uppercase().replace('-', "_"));
        if self.profile == Profile::Static {
            cargo.env(format!("{setting}_RUSTFLAGS"), "-Ctarget-feature=+crt-static");
            // Either would replace those flags.
            cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        }
        if self.profile == Profile::Static || self.arch != Arch::HOST {
            cargo.args(["--target", &target]);
        }
        if self.arch != Arch::HOST {
            let gnu = format!("{}-linux-gnu", self.arch.machine());
            let libc = format!("libc6-dev-{}-cross", self.arch.debian());
            debian::install(&[&format!("gcc-{}", gnu.replace('_', "-")), &libc])?;
            cargo.env(format!("{setting}_LINKER"), format!("{gnu}-gcc"));
            if !rust::has_target(&target)? {
                rust::build_std(cargo, "std")?;
                // Build scripts notice RUSTC_BOOTSTRAP, so in one directory this build and the
                // host's would keep rebuilding each other's macros, and all that uses them.
                cargo.env("CARGO_TARGET_DIR", target_dir().join("build-std"));
            }
        }
        Ok(())
    }
}

/// The program that one of cargo's messages announces.
fn executable(message: &str) -> Option<(String, PathBuf)> {
    let message: Value = serde_json::from_str(message).ok()?;
    let name = message["target"]["name"].as_str()?;
    Some((name.to_owned(), message["executable"].as_str()?.into()))
}
