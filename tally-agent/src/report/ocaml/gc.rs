//! One program's garbage collection, in total and per domain.

use std::io::{self, Write};

use serde::Serialize;

use crate::event::Gc;
use crate::report::units::{ABSENT, counted, duration, or_absent, size};
use crate::report::view::grid::Column::{Left, Right};
use crate::report::view::grid::{write_grid, write_notes};
use crate::source::ocaml::gc::{Clock, Fact, Period, Runtime};
use crate::source::ocaml::ring::Numbering;

/// Sums a program's facts.
#[derive(Default)]
pub struct GcFold {
    total: Period,
    domains: Vec<Period>,
}

#[derive(Serialize)]
pub struct GcSummary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ocaml_version: Option<Numbering>,
    events: u64,
    #[serde(flatten)]
    total: Figures,
    per_domain: Vec<Figures>,
}

#[derive(Serialize)]
struct Figures {
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<usize>,
    wall_ns: u64,
    /// Of the time that the domains existed, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    gc_share: Option<f64>,
    #[serde(flatten)]
    gc: Gc,
}

impl GcFold {
    #[inline]
    pub fn add(&mut self, domain: usize, fact: Fact) {
        self.domains.extend((self.domains.len()..=domain).map(Period::of_domain));
        self.domains[domain].add(domain, fact);
        self.total.add(domain, fact);
    }

    /// `alive_until_ns` counts a program's quiet time after its last event.
    pub fn summary(
        &self,
        pid: Option<u32>,
        events: u64,
        runtime: &Runtime,
        clock: Option<Clock>,
        alive_until_ns: Option<u64>,
    ) -> GcSummary {
        let logged = runtime.logged_ns();
        let end_ns = alive_until_ns.max(logged.as_ref().map(|logged| logged.end)).unwrap_or(0);
        let figures = |period: &Period, domain, wall_ns, lifetime_ns: u64| {
            let gc = period.figures(runtime, clock);
            let gc_ns = gc.gc_ns.filter(|_| lifetime_ns > 0);
            let gc_share = gc_ns.map(|gc_ns| gc_ns as f64 / lifetime_ns as f64);
            Figures { domain, wall_ns, gc_share, gc }
        };
        let of_domain = |(domain, period)| {
            let lifetime_ns = runtime.lifetime_ns(domain, end_ns)?;
            Some(figures(period, Some(domain), lifetime_ns, lifetime_ns))
        };
        let per_domain: Vec<_> = self.domains.iter().enumerate().filter_map(of_domain).collect();
        let lifetimes_ns = per_domain.iter().map(|it| it.wall_ns).fold(0, u64::saturating_add);
        let wall_ns = logged.map_or(0, |logged| end_ns - logged.start);
        let total = figures(&self.total, None, wall_ns, lifetimes_ns);
        GcSummary { pid, ocaml_version: runtime.numbering, events, total, per_domain }
    }
}

impl GcSummary {
    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let version = match self.ocaml_version {
            Some(Numbering::Before53) => "OCaml 5.0 to 5.2",
            Some(Numbering::Since53) => "OCaml 5.3 or later",
            None => "OCaml version unknown",
        };
        let pid = self.pid.map(|pid| format!("pid {pid}: ")).unwrap_or_default();
        writeln!(out, "{pid}{}, {version}", counted(self.events, "event"))?;

        let headings = [
            "wall",
            "gc",
            "share",
            "minor",
            "major",
            "p50",
            "p99",
            "max",
            "allocated",
            "promoted",
            "heap",
            "live",
        ];
        let columns: Vec<_> = [Left("domain")].into_iter().chain(headings.map(Right)).collect();
        let total = (self.per_domain.len() != 1).then_some(&self.total);
        write_grid(out, &columns, self.per_domain.iter().chain(total).map(Figures::cells))?;

        let cause = match self.total.gc.lost_words {
            Some(words) => format!("{} overwritten before being read", counted(words, "word")),
            None => "some events were not logged, or could not be read".into(),
        };
        write_notes(out, self.total.gc.partial.then(|| format!("partial: {cause}")))
    }
}

impl Figures {
    fn cells(&self) -> Vec<String> {
        let gc = &self.gc;
        let mut cells = vec![
            self.domain.map_or("(total)".into(), |domain| domain.to_string()),
            duration(self.wall_ns),
            or_absent(gc.gc_ns, duration),
            self.gc_share.map_or(ABSENT.into(), |share| format!("{:.1}%", 100.0 * share)),
        ];
        let counts = [gc.minor_collections, gc.major_collections];
        cells.extend(counts.map(|count| or_absent(count, |count| count.to_string())));
        let pauses = [gc.pause_p50_ns, gc.pause_p99_ns, gc.pause_max_ns];
        cells.extend(pauses.map(|ns| or_absent(ns, duration)));
        let sizes = [gc.minor_allocated_bytes, gc.promoted_bytes, gc.heap_bytes, gc.live_bytes];
        cells.extend(sizes.map(|bytes| or_absent(bytes, size)));
        cells
    }
}
