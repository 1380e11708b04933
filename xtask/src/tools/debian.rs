//! Debian's packages, installed on the system.

use crate::shell::{Run, on_path};
use anyhow::{Context, Result, ensure};
use std::io;
use std::process::Command;

/// Installs those of `packages` that are missing, through sudo if need be, and starts no service.
pub fn install(packages: &[&str]) -> Result<()> {
    if !on_path("dpkg-query") {
        eprintln!("xtask: not Debian, so assuming the equivalents of: {}", packages.join(" "));
        return Ok(());
    }
    if packages.iter().all(|package| is_installed(package)) {
        return Ok(());
    }
    let _lock = super::lock("dpkg")?;
    let missing: Vec<_> =
        packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("xtask: installing {}", missing.join(" "));
    install_as_root(&missing)
        .with_context(|| format!("as root, run `apt-get install {}`", missing.join(" ")))
}

fn install_as_root(packages: &[&str]) -> Result<()> {
    let is_root = nix::unistd::geteuid().is_root();
    ensure!(is_root || on_path("sudo"), "this user is not root and has no sudo");
    Command::new(if is_root { "env" } else { "sudo" })
        .arg("sh")
        .arg(crate::shell::root().join("xtask/src/tools/apt-install.sh"))
        .args(packages)
        .stdout(io::stderr())
        .run()
}

fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}", package])
        .output();
    query.is_ok_and(|answer| answer.stdout == b"installed")
}
