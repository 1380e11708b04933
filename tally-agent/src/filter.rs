//! Decides which processes are worth a line of their own.

use regex::RegexSet;

use crate::event::{Body, Counters, Identity, Text};

/// Conditions that a process must all meet. The default passes everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub min_cpu_ns: u64,
    pub min_wall_ns: u64,
    pub min_rss_bytes: u64,
    pub only_failed: bool,
    /// Empty for any user.
    pub uids: Vec<u32>,
    /// If present, one of them must match the name, the program's path or the command line.
    pub matching: Option<RegexSet>,
    /// None of them may.
    pub ignoring: Option<RegexSet>,
}

/// What a filter looks at in an exit or a sample.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a, A = Text> {
    pub comm: &'a str,
    pub exe: Option<&'a str>,
    /// Read only if [`Filter::reads_text`].
    pub argv: &'a [A],
    pub uid: Option<u32>,
    pub cpu_ns: Option<u64>,
    pub wall_ns: Option<u64>,
    pub peak_rss_bytes: Option<u64>,
    pub failed: bool,
    pub oom_killed: bool,
}

impl Filter {
    /// Whether a subject's `comm`, `exe` and `argv` matter.
    pub fn reads_text(&self) -> bool {
        self.matching.is_some() || self.ignoring.is_some()
    }

    pub fn passes<A: AsRef<str>>(&self, subject: &Subject<A>) -> bool {
        (subject.oom_killed || self.reaches_thresholds(subject))
            && (!self.only_failed || subject.failed)
            && (self.uids.is_empty() || subject.uid.is_some_and(|uid| self.uids.contains(&uid)))
            && self.matching.as_ref().is_none_or(|patterns| subject.matches(patterns))
            && self.ignoring.as_ref().is_none_or(|patterns| !subject.matches(patterns))
    }

    fn reaches_thresholds<A>(&self, subject: &Subject<A>) -> bool {
        subject.cpu_ns.unwrap_or(0) >= self.min_cpu_ns
            && subject.wall_ns.unwrap_or(0) >= self.min_wall_ns
            && subject.peak_rss_bytes.unwrap_or(0) >= self.min_rss_bytes
    }
}

impl<A: AsRef<str>> Subject<'_, A> {
    fn matches(&self, patterns: &RegexSet) -> bool {
        patterns.is_match(self.comm)
            || self.exe.is_some_and(|exe| patterns.is_match(exe))
            || self.command_line().is_some_and(|line| patterns.is_match(&line))
    }

    fn command_line(&self) -> Option<String> {
        let (program, arguments) = self.argv.split_first()?;
        let mut line = String::with_capacity(256);
        line.push_str(program.as_ref());
        line.extend(arguments.iter().flat_map(|argument| [" ", argument.as_ref()]));
        Some(line)
    }
}

impl<'a> Subject<'a> {
    /// Filters judge exits and samples; other records have no subject.
    pub fn of(body: &'a Body) -> Option<Self> {
        match body {
            Body::Exit(exit) => Some(Self {
                failed: exit.outcome.failed(),
                oom_killed: exit.outcome.oom_killed,
                ..Self::living(&exit.identity, &exit.counters)
            }),
            Body::Sample(sample) => Some(Self {
                peak_rss_bytes: sample.counters.peak_rss_bytes.max(sample.rss_bytes),
                ..Self::living(&sample.identity, &sample.counters)
            }),
            _ => None,
        }
    }

    fn living(identity: &'a Identity, counters: &Counters) -> Self {
        Self {
            comm: &identity.comm,
            exe: identity.exe.as_deref(),
            argv: identity.argv.as_deref().unwrap_or_default(),
            uid: identity.uid,
            cpu_ns: counters.cpu_ns,
            wall_ns: counters.wall_ns,
            peak_rss_bytes: counters.peak_rss_bytes,
            failed: false,
            oom_killed: false,
        }
    }
}
