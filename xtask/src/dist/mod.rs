//! Packs the static binary, with all that goes with it, into a tarball and a Debian package.

mod check;

pub use check::check;

use crate::arch::Arch;
use crate::build::{Build, Profile};
use crate::shell::{Run, copy, root, target_dir};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/tally"),
    ("zsh", "share/zsh/vendor-completions/_tally"),
    ("fish", "share/fish/vendor_completions.d/tally.fish"),
];

#[derive(clap::Args)]
pub struct Args {
    /// The architecture to build for
    #[arg(long, value_enum, default_value_t = Arch::HOST)]
    arch: Arch,
    /// Then install tally in every way, in a guest that runs systemd
    #[arg(long, conflicts_with = "arch")]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.check {
        return check();
    }
    let Packages { tarball, deb } = pack(args.arch)?;
    println!("{}\n{}", tarball.display(), deb.display());
    Ok(())
}

struct Packages {
    tarball: PathBuf,
    deb: PathBuf,
}

fn pack(arch: Arch) -> Result<Packages> {
    let build = |arch| {
        anyhow::Ok(Build { arch, profile: Profile::Static }.programs(&[])?.get("tally")?.to_owned())
    };
    let staging = tempfile::tempdir()?;
    let name = format!("tally-{VERSION}-{}-linux", arch.machine());
    let prefix = staging.path().join(&name);
    stage(&prefix, &build(arch)?, &build(Arch::HOST)?)?;

    let dist = target_dir().join("dist");
    fs::create_dir_all(&dist)?;
    let tarball = dist.join(format!("{name}.tar.gz"));
    Command::new("tar")
        .args(["--owner=0", "--group=0", "--sort=name", "--mode=u=rwX,go=rX", "-czf"])
        .args([&tarball, Path::new("-C"), staging.path(), Path::new(&name)])
        .run()?;
    let deb = dist.join(format!("tally_{VERSION}_{}.deb", arch.debian()));
    debianise(&prefix, &staging.path().join("deb"), arch, &deb)?;
    Ok(Packages { tarball, deb })
}

/// Lays the files out as under /usr/local. `generator` is a tally that runs on this host.
fn stage(prefix: &Path, binary: &Path, generator: &Path) -> Result<()> {
    let generate = |arguments: &[&str]| Command::new(generator).args(arguments).read();
    copy(binary, &prefix.join("bin/tally"))?;
    copy(
        &root().join("packaging/tally.service"),
        &prefix.join("lib/systemd/system/tally.service"),
    )?;
    let config = generate(&["generate", "config"])?
        .replace("#output = \"FILE\"", "output = \"/var/log/tally/tally.jsonl\"");
    write(&prefix.join("etc/tally/tally.toml"), &config)?;
    for (shell, path) in COMPLETIONS {
        write(&prefix.join(path), &generate(&["completions", shell])?)?;
    }
    let manuals = prefix.join("share/man/man1");
    Command::new(generator).args(["generate", "man"]).arg(&manuals).run()?;
    Command::new("gzip").arg("-9nr").arg(manuals).run()?;

    let doc = prefix.join("share/doc/tally");
    write(&doc.join("schema.json"), &generate(&["schema"])?)?;
    // Laid out as in the repository, so that the links between pages hold.
    for directory in ["docs", "packaging/clickhouse", "packaging/shippers"] {
        copy(&root().join(directory), &doc.join(directory))?;
    }
    for entry in fs::read_dir(root())? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".md") || name.starts_with("LICENSE") {
            copy(&root().join(&name), &doc.join(name))?;
        }
    }
    Ok(())
}

/// Moves the staged files to where Debian keeps them, and packs them.
fn debianise(prefix: &Path, tree: &Path, arch: Arch, deb: &Path) -> Result<()> {
    copy(&root().join("packaging/debian"), &tree.join("DEBIAN"))?;
    fs::rename(prefix.join("etc"), tree.join("etc"))?;
    fs::rename(prefix, tree.join("usr"))?;
    let size = Command::new("du").arg("-sk").arg(tree).read()?;
    let (size, arch) = (size.split_whitespace().next().unwrap_or_default(), arch.debian());
    let control = tree.join("DEBIAN/control");
    let fixed = fs::read_to_string(&control)?;
    write(
        &control,
        &format!("{fixed}Version: {VERSION}\nArchitecture: {arch}\nInstalled-Size: {size}"),
    )?;
    write(&tree.join("DEBIAN/conffiles"), "/etc/tally/tally.toml")?;
    Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(tree).run()?;
    let options = ["--root-owner-group", "-Zgzip", "--build"];
    Command::new("dpkg-deb").args(options).args([tree, deb]).read().map(drop)
}

fn write(path: &Path, lines: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    Ok(fs::write(path, format!("{lines}\n"))?)
}
