//! `tally doctor`: says whether tally will work here.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::doctor::{self, Verdict};

pub fn run() -> Result<ExitCode> {
    let findings = doctor::examine();
    findings.iter().try_for_each(|finding| writeln!(io::stdout(), "{finding}"))?;
    let failed = findings.iter().any(|finding| finding.verdict == Verdict::Failed);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
