//! The kernels that guests boot.

use crate::arch::Arch;
use crate::tools::unpacked;
use anyhow::Result;
use clap::ValueEnum;
use std::fmt;
use std::path::PathBuf;

/// Debian's cloud kernels, which have NVMe and ext4 built in and so need no initramfs.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Kernel {
    #[value(name = "6.1")]
    Linux6_1,
    #[value(name = "6.12")]
    Linux6_12,
    #[value(name = "6.1-arm64", alias = "arm64")]
    Linux6_1Arm64,
    #[value(name = "6.12-arm64")]
    Linux6_12Arm64,
}

impl Kernel {
    /// Those that every change is tested on.
    pub const DEFAULT: [Self; 3] = [Self::Linux6_1, Self::Linux6_12, Self::Linux6_1Arm64];

    pub fn arch(self) -> Arch {
        match self {
            Self::Linux6_1 | Self::Linux6_12 => Arch::Amd64,
            Self::Linux6_1Arm64 | Self::Linux6_12Arm64 => Arch::Arm64,
        }
    }

    pub fn image(self) -> Result<PathBuf> {
        let family = match self {
            Self::Linux6_1 | Self::Linux6_1Arm64 => "linux-image-cloud",
            Self::Linux6_12 | Self::Linux6_12Arm64 => "linux-image-6.12-cloud",
        };
        unpacked::kernel(self.arch(), &format!("{family}-{}", self.arch().debian()))
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().expect("every kernel has a name").get_name())
    }
}
