//! Runs every test: in guests, then on this host.

use crate::arch::Arch;
use crate::build::{Build, Profile};
use crate::shell::{Run, cargo};
use crate::tools::{conda, debian, duckdb, npm, pypi, unpacked};
use crate::vm;
use anyhow::Result;
use std::process::Command;
use std::thread;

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
    let build = Build { arch: Arch::HOST, profile };
    let mut tests = build.cargo("test")?;
    // Fetching mostly waits, so it goes on while the compiler works.
    thread::scope(|scope| {
        let fetching = scope.spawn(|| {
            let for_guests = if args.host_only { Ok(()) } else { vm::fetch() };
            for_guests.and_then(|()| provide_tools(&mut tests))
        });
        // `cargo test` builds a package's binary only for that package's own tests.
        build.programs(&[])?;
        build.cargo("build")?.arg("--tests").run()?;
        fetching.join().expect("fetch the tools")
    })?;

    // A failure in one place should not hide the others.
    let in_guests = if args.host_only { Ok(()) } else { vm::test_all(profile, &args.filter) };
    let is_whole_run = !args.host_only && !args.dev && args.filter.is_none();
    let installed = if is_whole_run { crate::dist::check() } else { Ok(()) };
    let of_xtask = cargo().args(["test", "--package=xtask"]).args(&args.filter).run();
    let in_docs = build.cargo("test")?.arg("--doc").args(&args.filter).run();
    let on_host = test_host(tests, args);
    in_guests.and(installed).and(of_xtask).and(in_docs).and(on_host)
}

fn test_host(mut tests: Command, args: &Args) -> Result<()> {
    if nix::unistd::geteuid().is_root() {
        tests.arg("--tests");
    } else {
        if args.host_only {
            crate::skip("the live tests need root or a guest")?;
        }
        tests.args(["--lib", "--test=host"]);
    }
    tests.arg("--no-fail-fast").args(&args.filter).run()
}
