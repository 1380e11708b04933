//! Runs every test: in guests, then on this host.

use crate::arch::Arch;
use crate::build::{Build, Profile};
use crate::shell::{Run, cargo};
use crate::tools::{conda, debian, duckdb, npm, pypi, unpacked};
use crate::vm;
use anyhow::Result;
use std::process::Command;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// Boot no guest
    #[arg(long)]
    host_only: bool,
    /// Test the dev profile's build, not the static release
    #[arg(long)]
    dev: bool,
}

/// Installs the outside programs that host tests use, and tells the tests where they are.
fn provide_tools(tests: &mut Command) -> Result<()> {
    tests.env("RUST_BACKTRACE", "1");
    tests.env("TALLY_DUCKDB", duckdb::shell()?);
    tests.env("TALLY_OCAML", conda::environment(&[conda::OCAML])?);
    debian::install(&["chromium", "gcc", "logrotate", "make", "rsyslog", "tmux", "zstd"])?;
    tests.env("TALLY_SBIN", "/usr/sbin");
    let prometheus = unpacked::root(Arch::HOST, &["prometheus"])?;
    tests.env("TALLY_PROMTOOL", prometheus.join("usr/bin/promtool"));
    tests.env("TALLY_ECS", npm::files("@elastic/ecs", "9.4.0")?);
    let python = pypi::venv(&["chdb==4.4.0", "jsonschema==4.26.0"])?;
    tests.env("TALLY_PYTHON", python.join("bin/python"));
    Ok(())
}

pub fn run(args: &Args) -> Result<()> {
    let profile = if args.dev { Profile::Dev } else { Profile::Static };
    // A failure in one place should not hide the others.
    let in_guests = if args.host_only { Ok(()) } else { vm::test_all(profile, &args.filter) };
    let of_xtask = cargo().args(["test", "--package=xtask"]).args(&args.filter).run();
    let on_host = test_host(Build { arch: Arch::HOST, profile }, args);
    let is_whole_run = !args.host_only && !args.dev && args.filter.is_none();
    let installed = if is_whole_run { crate::dist::check() } else { Ok(()) };
    in_guests.and(of_xtask).and(on_host).and(installed)
}

fn test_host(build: Build, args: &Args) -> Result<()> {
    // `cargo test` builds a package's binary only for that package's own tests.
    build.programs(&[])?;
    let mut tests = build.cargo("test")?;
    provide_tools(&mut tests)?;
    if !nix::unistd::geteuid().is_root() {
        if args.host_only {
            crate::skip("the live tests need root or a guest")?;
        }
        tests.args(["--lib", "--test=host"]);
    }
    tests.arg("--no-fail-fast").args(&args.filter).run()
}
