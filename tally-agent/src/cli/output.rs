//! The flags that say where records go, in what form, and how many.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::value_parser;
use nix::unistd::Group;

use super::filter::FilterArgs;
use crate::encode::Format;
use crate::output::Settings;
use crate::sink::{Destination, LogFile, Rotation, inherited};

/// What the lines look like, and which records get one.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Records")]
pub struct OutputArgs {
    /// The names that fields go by
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// The name to give as `host`, in place of this machine's
    #[arg(long, value_name = "NAME", value_parser = parse_host_name)]
    host_name: Option<String>,

    /// Write at most this many records a second, and roll up the rest
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_rate: Option<u32>,

    /// How often to write the sums of records that got no line of their own
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    rollup_interval: Duration,

    #[command(flatten)]
    filter: FilterArgs,
}

impl OutputArgs {
    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            format: self.format,
            host_name: self.host_name.clone(),
            filter: self.filter.filter()?,
            max_rate: self.max_rate,
            rollup_interval: self.rollup_interval,
            ..Settings::default()
        })
    }
}

/// Standard output, or a file that is rotated.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Files")]
pub struct FileArgs {
    /// Append to this file instead of writing to stdout; SIGHUP reopens it
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Start a new file before this size is passed; 0 leaves rotation to another program
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = parse_rotate_size)]
    rotate_size: u64,

    /// How many older files to keep, as FILE.1, FILE.2 and so on
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u32).range(1..=1000))]
    rotate_keep: u32,

    /// The file's permissions, in octal [default: 0600, or 0640 with --group]
    #[arg(long, value_name = "MODE", value_parser = parse_mode)]
    mode: Option<u32>,

    /// The file's group, by name or id, so that a log shipper can read it
    #[arg(long, value_name = "GROUP", value_parser = parse_group)]
    group: Option<u32>,
}

impl FileArgs {
    pub fn open(&self) -> Result<Destination> {
        let Some(path) = &self.output else {
            if self.mode.or(self.group).is_some() {
                log::warn!("--mode and --group apply only to a file named with --output");
            }
            return Destination::stdout();
        };
        if let Some(file) = inherited(path)? {
            return Destination::from_file(file);
        }
        let rotation = Rotation { size_bytes: self.rotate_size, keep: self.rotate_keep };
        Destination::open(LogFile {
            path: path.clone(),
            mode: self.mode.or(self.group.and(Some(0o640))),
            group: self.group,
            rotation: (self.rotate_size > 0).then_some(rotation),
        })
    }
}

fn parse_host_name(name: &str) -> Result<String> {
    ensure!((1..=253).contains(&name.len()), "a host name takes 1 to 253 bytes");
    Ok(name.to_owned())
}

fn parse_rotate_size(size: &str) -> Result<u64> {
    let bytes = size.parse::<ByteSize>().map_err(anyhow::Error::msg)?.as_u64();
    ensure!(bytes == 0 || bytes >= 32_000, "a file needs 32kB to hold the longest record");
    Ok(bytes)
}

fn parse_mode(mode: &str) -> Result<u32> {
    let mode = u32::from_str_radix(mode.trim_start_matches("0o"), 8).ok();
    mode.filter(|&mode| mode <= 0o777).context("expected octal permissions, such as 0640")
}

fn parse_group(group: &str) -> Result<u32> {
    group.parse().or_else(|_| Ok(Group::from_name(group)?.context("no such group")?.gid.as_raw()))
}
