//! Runs tally on other kernels and architectures, in QEMU. This needs no root.

mod disk;
mod guest;
mod kernel;
mod qemu;
mod suite;

pub use guest::Guest;
pub use kernel::Kernel;

use crate::build::{Build, Profile};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the tests whose names contain this; for a module with a boot of its own, start
    /// with the module's name
    #[arg(conflicts_with = "sh")]
    filter: Option<String>,
    /// The kernels to boot
    #[arg(long, value_delimiter = ',', default_values_t = Kernel::DEFAULT)]
    kernel: Vec<Kernel>,
    /// Use the dev profile's build, which compiles sooner and runs slower
    #[arg(long)]
    dev: bool,
    /// Run this instead of the tests, with tally, workload and the tests `live` and `guest` on PATH
    #[arg(long, value_name = "COMMAND")]
    sh: Option<String>,
    /// Copy a file or directory into the guest's /root, where commands start
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Unpack a Debian package into the guest
    #[arg(long, value_name = "NAME")]
    package: Vec<String>,
    /// Add to the kernel's command line, such as preempt=full, or cgroups=v1 for cgroup v1 alone
    #[arg(long, value_name = "ARGS")]
    append: Vec<String>,
    /// How many CPUs the guest has
    #[arg(long, default_value_t = 2)]
    cpus: u32,
}

pub fn run(args: &Args) -> Result<()> {
    let profile = if args.dev { Profile::Dev } else { Profile::Static };
    let guests = args.kernel.iter().map(|&kernel| args.equip(with_programs(kernel, profile)?));
    let guests = guests.collect::<Result<Vec<_>>>()?;
    if let Some(command) = &args.sh {
        let results = guests.iter().map(|guest| {
            eprintln!("xtask: booting {}", guest.kernel);
            guest.run(command)?.check().with_context(|| guest.kernel.to_string())
        });
        return results.collect::<Vec<_>>().into_iter().collect();
    }
    ensure!(test(&guests, profile, &args.filter)? > 0, "no test matches");
    Ok(())
}

/// Fetches all that `test_all` boots.
pub fn fetch() -> Result<()> {
    Kernel::DEFAULT.into_iter().try_for_each(|kernel| {
        qemu::program(kernel.arch())?;
        kernel.image()?;
        disk::base(&Guest::new(kernel)).map(drop)
    })
}

/// The guests' share of `cargo xtask test`.
pub fn test_all(profile: Profile, filter: &Option<String>) -> Result<()> {
    let guests = Kernel::DEFAULT.into_iter().map(|kernel| with_programs(kernel, profile));
    let passed = test(&guests.collect::<Result<Vec<_>>>()?, profile, filter)?;
    ensure!(passed > 0 || filter.is_some(), "the guests ran no test");
    Ok(())
}

fn test(guests: &[Guest], profile: Profile, filter: &Option<String>) -> Result<usize> {
    let jobs = guests.iter().flat_map(|guest| suite::jobs(guest, filter.as_deref())).collect();
    suite::run(
        jobs,
        if profile == Profile::Dev { "cargo xtask vm --dev" } else { "cargo xtask vm" },
    )
}

fn with_programs(kernel: Kernel, profile: Profile) -> Result<Guest> {
    let programs = Build { arch: kernel.arch(), profile }.programs(&["guest"])?;
    let mut guest = Guest::new(kernel);
    for name in ["tally", "workload", "live", "guest"] {
        guest.add_program(name, programs.get(name)?);
    }
    Ok(guest)
}

impl Args {
    fn equip(&self, guest: Guest) -> Result<Guest> {
        let (kernel_args, packages) = (self.append.clone(), self.package.clone());
        let mut guest = Guest { cpus: self.cpus, kernel_args, packages, ..guest };
        for file in &self.file {
            let name =
                file.file_name().with_context(|| format!("{} has no name", file.display()))?;
            guest.files.push((file.clone(), Path::new("/root").join(name)));
        }
        Ok(guest)
    }
}
