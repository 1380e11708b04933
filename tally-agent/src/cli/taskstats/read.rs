//! `tally taskstats read`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::printer::{PrintArgs, Printer};
use crate::source::taskstats::{Layout, Reader};

#[derive(clap::Args)]
pub struct Args {
    /// The dump, or `-` for standard input
    #[arg(required_unless_present = "fields")]
    file: Option<PathBuf>,

    /// Read every struct as this version, whatever it says
    #[arg(long, value_name = "N", value_parser = layout)]
    struct_version: Option<&'static Layout>,

    /// List the fields, offsets and size of --struct-version, of FILE's version, or of the newest
    #[arg(long, conflicts_with = "as_exits")]
    fields: bool,

    #[command(flatten)]
    print: PrintArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Some(path) = &self.file else { return list_fields(self.struct_version) };
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".into() } else { path.display().to_string() };
        let input: Box<dyn Read> = match is_stdin {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).with_context(|| format!("cannot open {name}"))?),
        };
        let mut reader = Reader::new(input, self.struct_version);
        if self.fields {
            let first = reader.next_record().context(name)?;
            return list_fields(self.struct_version.or(first.map(|record| record.layout())));
        }

        let mut printer = Printer::new(&self.print, self.struct_version.is_some())?;
        let ending = loop {
            match reader.next_record() {
                Ok(Some(record)) => printer.print(record)?,
                ending => break ending.map(drop),
            }
            if reader.is_drained() {
                printer.flush()?;
            }
        };
        printer.finish()?;
        ending.context(name)
    }
}

fn layout(version: &str) -> Result<&'static Layout> {
    let known = version.parse().ok().filter(|version| Layout::VERSIONS.contains(version));
    let (oldest, newest) = Layout::VERSIONS.into_inner();
    known
        .and_then(Layout::of)
        .with_context(|| format!("the known versions are {oldest} to {newest}"))
}

fn list_fields(layout: Option<&Layout>) -> Result<()> {
    let layout = layout.or(Layout::of(u16::MAX)).expect("there is a newest version");
    let mut out = io::stdout().lock();
    writeln!(out, "{:26} {:>6} {:>5}", "field", "offset", "bytes")?;
    for field in &layout.fields {
        writeln!(out, "{:26} {:6} {:5}", field.name, field.offset, field.kind.bytes())?;
    }
    Ok(writeln!(out, "version {}: {} bytes", layout.version, layout.bytes)?)
}
