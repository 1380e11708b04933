//! The flags that choose processes.

use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use nix::unistd::User;
use regex::{Regex, RegexSet};

use crate::filter::Filter;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Filters (a process must pass them all)")]
pub struct FilterArgs {
    /// Keep processes that used at least this much CPU, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    min_cpu: Option<Duration>,

    /// Keep processes that lived at least this long
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    min_wall: Option<Duration>,

    /// Keep processes whose peak resident size reached this, such as 64MiB
    #[arg(long, value_name = "SIZE")]
    min_rss: Option<ByteSize>,

    /// Keep processes that failed: a code other than 0, or a signal other than SIGPIPE
    #[arg(long)]
    failed: bool,

    /// Keep this user's processes, by id or name (repeatable)
    #[arg(long, value_name = "USER", value_delimiter = ',', value_parser = parse_user)]
    uid: Vec<u32>,

    /// Keep processes whose name, program path or command line matches (repeatable)
    #[arg(long = "match", value_name = "REGEX")]
    matching: Vec<Regex>,

    /// Leave out processes whose name, program path or command line matches (repeatable)
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<Regex>,
}

impl FilterArgs {
    pub fn filter(&self) -> Result<Filter> {
        let nanoseconds = |time: Option<Duration>| {
            time.unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX)
        };
        Ok(Filter {
            min_cpu_ns: nanoseconds(self.min_cpu),
            min_wall_ns: nanoseconds(self.min_wall),
            min_rss_bytes: self.min_rss.map_or(0, |size| size.as_u64()),
            only_failed: self.failed,
            uids: self.uid.clone(),
            matching: any_of(&self.matching).context("--match")?,
            ignoring: any_of(&self.ignore).context("--ignore")?,
        })
    }
}

fn any_of(patterns: &[Regex]) -> Result<Option<RegexSet>, regex::Error> {
    (!patterns.is_empty()).then(|| RegexSet::new(patterns.iter().map(Regex::as_str))).transpose()
}

fn parse_user(user: &str) -> Result<u32> {
    user.parse().or_else(|_| Ok(User::from_name(user)?.context("no such user")?.uid.as_raw()))
}
