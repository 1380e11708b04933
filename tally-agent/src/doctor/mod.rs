//! Checks whether tally will work on this host, and what its records will lack.

mod trial;

use std::fmt;

use anyhow::Result;

use crate::model::cgroup::Hierarchy;
use crate::probe::{Kernel, preflight};

pub struct Finding {
    pub verdict: Verdict,
    subject: String,
    detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Ok,
    /// tally works, but without some fields.
    Missing,
    Failed,
}

pub fn examine() -> Vec<Finding> {
    let mut findings = vec![
        needed("privileges", preflight::privileges().map(|()| "may load probes")),
        needed("pid namespace", preflight::pid_namespace().map(|()| "the host's")),
        needed("BTF", Kernel::inspect().map(|_| "has every field that the probes need")),
        needed("lockdown", preflight::lockdown().map(|()| "lets probes read kernel memory")),
    ];
    let can_attach = findings.iter().all(|finding| finding.verdict == Verdict::Ok);
    let wanted = [
        ("cgroups", preflight::cgroups().map(Hierarchy::describe)),
        ("delay accounting", preflight::delay_accounting().map(|()| "on")),
    ];
    findings.extend(wanted.map(|(subject, result)| judge(subject, result, Verdict::Missing)));
    if !can_attach {
        findings.push(Finding::new(Verdict::Failed, "trial run", "not tried, given the above"));
        return findings;
    }
    let trial = trial::run().map(|trial| {
        for (field, reason) in trial.unavailable {
            if !findings.iter().any(|finding| finding.detail == reason) {
                findings.push(Finding::new(Verdict::Missing, &field, reason));
            }
        }
        trial.agreement
    });
    findings.push(needed("trial run", trial));
    findings
}

fn needed(subject: &str, result: Result<impl fmt::Display>) -> Finding {
    judge(subject, result, Verdict::Failed)
}

fn judge(subject: &str, result: Result<impl fmt::Display>, otherwise: Verdict) -> Finding {
    match result {
        Ok(detail) => Finding::new(Verdict::Ok, subject, detail),
        Err(error) => Finding::new(otherwise, subject, format_args!("{error:#}")),
    }
}

impl Finding {
    fn new(verdict: Verdict, subject: &str, detail: impl fmt::Display) -> Self {
        Self { verdict, subject: subject.into(), detail: detail.to_string() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Missing => "missing",
            Verdict::Failed => "FAILED",
        };
        write!(f, "{verdict:<8} {:<17} {}", self.subject, self.detail)
    }
}
