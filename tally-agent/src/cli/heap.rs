//! `tally heap`

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::event::json::Json;
use crate::report::ocaml::heap::HeapReport;
use crate::source::ocaml::heap::{self, Heap, Request};

/// Far more than a walk of a hundred thousand modules prints.
const MAX_EARLIER_BYTES: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct HeapArgs {
    /// The native OCaml 5 process to pause and walk
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..))]
    pid: i32,

    /// Walk this module alone, with all that it shares with others
    #[arg(long, value_name = "NAME")]
    module: Option<String>,

    /// Leave out blocks that are this many pointers, or more, away from a global value
    #[arg(long, value_name = "N")]
    depth_limit: Option<u64>,

    /// Show what grew since the walk that `--json` wrote to this file
    #[arg(long, value_name = "EARLIER.json")]
    diff: Option<PathBuf>,

    /// Let the process go on after this long, and mark the result partial
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    #[arg(value_parser = humantime::parse_duration)]
    max_pause: Duration,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl HeapArgs {
    pub fn run(self) -> Result<ExitCode> {
        let Self { pid, module, depth_limit, diff, max_pause, json } = self;
        let earlier = diff.map(|path| read_earlier(&path, module.as_deref())).transpose()?;
        let heap = heap::measure(&Request { pid, module, depth_limit, max_pause })?;
        let report = HeapReport::new(&heap, earlier.as_ref());
        let mut text = Vec::new();
        if json {
            Json::new(&mut text).serialize(&report)?;
            text.push(b'\n');
        } else {
            report.print(&mut text)?;
        }
        io::stdout().write_all(&text)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn read_earlier(path: &Path, module: Option<&str>) -> Result<Heap> {
    let read = || {
        let file = std::fs::File::open(path)?;
        let text = io::read_to_string(file.take(MAX_EARLIER_BYTES))?;
        anyhow::Ok(serde_json::from_str::<Heap>(text.trim_start_matches('\u{feff}'))?)
    };
    let path = path.display();
    let earlier = read().with_context(|| format!("cannot read {path} as `tally heap --json`"))?;
    // A module walked alone is also charged what it shares.
    let alone = earlier.module.as_deref();
    let options = alone.map_or("without --module".into(), |name| format!("with --module {name:?}"));
    ensure!(alone == module, "{path} was taken {options}; compare like with like");
    Ok(earlier)
}
