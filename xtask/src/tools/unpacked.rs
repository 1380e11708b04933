//! Debian's packages for any architecture, unpacked into the cache. This needs no root.

use crate::arch::Arch;
use crate::shell::{Run, on_path};
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// A root file system with `packages` and all that they depend on. No package's scripts have run.
pub fn root(arch: Arch, packages: &[&str]) -> Result<PathBuf> {
    let dir = super::cached(&format!("debian-{}-{}", arch.debian(), packages.join("+")), |dir| {
        let root = dir.join("root");
        for merged in ["bin", "sbin", "lib", "lib64"] {
            fs::create_dir_all(root.join("usr").join(merged))?;
            symlink(Path::new("usr").join(merged), root.join(merged))?;
        }
        let apt = Apt::new(arch)?;
        let download = ["install", "-qq", "--download-only", "--no-install-recommends"];
        apt.command("apt-get").args(download).args(packages).read()?;
        apt.unpack(&root, &["--keep-directory-symlink", "--exclude=./usr/share/locale"])
    })?;
    Ok(dir.join("root"))
}

/// The kernel image that a meta-package stands for today. Exact names leave the archive.
pub fn kernel(arch: Arch, meta_package: &str) -> Result<PathBuf> {
    let dir = super::cached(meta_package, |dir| {
        let apt = Apt::new(arch)?;
        let depends = apt.command("apt-cache").args(["depends", meta_package]).read();
        let depends = depends.context("the guests' kernels come from Debian 12's archive")?;
        let package = depends.split_whitespace().skip_while(|word| *word != "Depends:").nth(1);
        let package = package.context("the meta-package names no kernel")?;
        apt.command("apt-get").args(["download", "-qq", package]).run()?;
        fs::create_dir(dir)?;
        apt.unpack(dir, &["--transform=s/.*/vmlinuz/", "--wildcards", "./boot/vmlinuz-*"])
    })?;
    Ok(dir.join("vmlinuz"))
}

/// The host's package sources, seen from a system with nothing installed.
struct Apt {
    state: TempDir,
    arch: Arch,
}

impl Apt {
    fn new(arch: Arch) -> Result<Self> {
        ensure!(on_path("apt-get"), "it comes from Debian, and apt-get is not on PATH");
        let apt = Self { state: tempfile::tempdir()?, arch };
        fs::create_dir_all(apt.state.path().join("lists/partial"))?;
        fs::create_dir_all(apt.archives().join("partial"))?;
        File::create(apt.state.path().join("status"))?;
        // An unrelated source may be out of reach; the download says if that matters.
        apt.command("apt-get").args(["update", "-qq"]).status()?;
        Ok(apt)
    }

    fn archives(&self) -> PathBuf {
        self.state.path().join("archives")
    }

    fn command(&self, program: &str) -> Command {
        let (state, arch) = (self.state.path().display(), self.arch.debian());
        let options = [
            format!("Dir::State={state}"),
            format!("Dir::State::status={state}/status"),
            format!("Dir::Cache={state}"),
            format!("APT::Architecture={arch}"),
            format!("APT::Architectures={arch}"),
            "APT::Sandbox::User=root".into(),
            "Debug::NoLocking=1".into(),
        ];
        let mut command = Command::new(program);
        command.current_dir(self.archives()).env("LC_ALL", "C");
        command.args(options.iter().flat_map(|option| ["-o", option]));
        command
    }

    /// Unpacks all that was downloaded.
    fn unpack(&self, into: &Path, tar_options: &[&str]) -> Result<()> {
        let tar = self.state.path().join("data.tar");
        for entry in fs::read_dir(self.archives())? {
            let deb = entry?.path();
            if deb.extension().is_some_and(|extension| extension == "deb") {
                let contents = File::create(&tar)?;
                Command::new("dpkg-deb").arg("--fsys-tarfile").arg(deb).stdout(contents).run()?;
                Command::new("tar")
                    .current_dir(into)
                    .arg("-xf")
                    .arg(&tar)
                    .args(tar_options)
                    .run()?;
            }
        }
        Ok(())
    }
}
