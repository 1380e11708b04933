//! Installs tally in each way that users do, in a guest that boots systemd, and runs it there.

use crate::arch::Arch;
use crate::build::{Build, Profile};
use crate::shell::{Run, cargo, root, target_dir};
use crate::vm::{Guest, Kernel};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

const JOB: &str = "[Service]\nExecStart=/guest/job\n";

pub fn check() -> Result<()> {
    let packages = super::pack(Arch::HOST)?;
    let scratch = tempfile::tempdir()?;
    install_from_git(scratch.path())?;
    std::fs::write(scratch.path().join("job.service"), JOB)?;

    let on_amd64 = Arch::HOST == Arch::Amd64;
    let mut guest = Guest::new(if on_amd64 { Kernel::Linux6_1 } else { Kernel::Linux6_1Arm64 });
    guest.packages = ["systemd", "dpkg", "grep"].map(String::from).into();
    let boot = "init=/lib/systemd/systemd systemd.unit=job.service systemd.firstboot=off \
        systemd.show_status=no systemd.default_timeout_start_sec=600";
    guest.kernel_args.push(boot.into());
    guest.files = vec![
        (scratch.path().join("job.service"), "/etc/systemd/system/job.service".into()),
        (scratch.path().join("bin/tally"), "/root/.cargo/bin/tally".into()),
        (packages.tarball, "/root/tally.tar.gz".into()),
        (packages.deb, "/root/tally.deb".into()),
    ];
    guest.run(include_str!("check.sh"))?.check()
}

/// Installs what a commit of the work tree would hold. It reuses the static build's dependencies, and leaves tally itself
/// unoptimised: the question is whether the committed files are enough.
fn install_from_git(prefix: &Path) -> Result<()> {
    let repository = target_dir().join("dist/repository.git");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", root()).current_dir(root());
        git.args(["-c", "user.name=xtask", "-c", "user.email=", "-c", "commit.gpgSign=false"]);
        git.args(arguments.split(' ')).run()
    };
    ["init -q", "add --all", "commit -qn --allow-empty -m snapshot"]
        .into_iter()
        .try_for_each(git)?;

    let build = Build { arch: Arch::HOST, profile: Profile::Static };
    let mut install = cargo();
    install.args(["install", "--locked", "--git", &format!("file://{}", repository.display())]);
    install.args(["tally-agent", "--config=profile.release.package.tally-agent.opt-level=0"]);
    install.arg("--root").arg(prefix).arg("--target-dir").arg(target_dir());
    build.aim(&mut install)?;
    let installed = install.run();
    // Puts the optimised binary back where the installed one was built.
    build.programs(&[])?;
    installed
}
