//! A walked heap, and how it differs from an earlier one.

use std::io::{self, Write};

use serde::Serialize;

use crate::report::units::{duration, size};
use crate::report::view::grid::Column::{Left, Right};
use crate::report::view::grid::{write_grid, write_notes};
use crate::source::ocaml::heap::{Heap, Module, Sizes};

const NOT_COUNTED: &str = "values held only by stacks are not counted, nor is memory outside the \
                           OCaml heap, such as the contents of bigarrays";

#[derive(Serialize)]
pub struct HeapReport<'a> {
    #[serde(flatten)]
    heap: &'a Heap,
    note: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<Growth>,
}

#[derive(Serialize)]
struct Growth {
    #[serde(flatten)]
    sizes: Sizes,
    modules: Vec<Module>,
    /// One of the two walks left blocks out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

impl<'a> HeapReport<'a> {
    pub fn new(heap: &'a Heap, earlier: Option<&Heap>) -> Self {
        let growth = earlier.map(|earlier| {
            let (sizes, modules) = heap.growth_since(earlier);
            let partial = [heap, earlier].iter().any(|it| it.partial || it.depth_limit_reached);
            Growth { sizes, modules, partial }
        });
        Self { heap, note: NOT_COUNTED, growth }
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let heap = self.heap;
        match &self.growth {
            None => write_sizes(out, &heap.sizes, &heap.modules, "")?,
            Some(growth) => write_sizes(out, &growth.sizes, &growth.modules, "+")?,
        }
        let is_growth_partial = self.growth.as_ref().is_some_and(|growth| growth.partial);
        let notes = [
            Some(format!("paused for {}", duration(heap.pause_ns))),
            Some(self.note.into()),
            heap.depth_limit_reached
                .then(|| "depth limit reached: deeper blocks are left out".into()),
            heap.partial_reason.as_ref().map(|reason| format!("partial: {reason}")),
            is_growth_partial.then(|| "partial: one of the two walks left blocks out".into()),
        ];
        writeln!(out)?;
        write_notes(out, notes.into_iter().flatten())
    }
}

/// Writes a table of modules and one of tags. `plus` goes before each positive figure.
fn write_sizes(
    out: &mut impl Write,
    total: &Sizes,
    modules: &[Module],
    plus: &str,
) -> io::Result<()> {
    let sign = |figure: i64| ["-", "", plus][(figure.signum() + 1) as usize];
    let number = |figure: i64| format!("{}{}", sign(figure), figure.unsigned_abs());
    let bytes = |figure: i64| format!("{}{}", sign(figure), size(figure.unsigned_abs()));

    let holding = modules.iter().filter(|module| !module.sizes.tags.is_empty());
    let named = holding.map(|module| (module.name.as_str(), &module.sizes));
    let rows = named.chain([("(total)", total)]).map(|(name, it)| {
        let (total, data) = (bytes(it.total_bytes), bytes(it.data_bytes));
        [name.into(), total, data, number(it.data_words), number(it.header_words), number(it.depth)]
    });
    let figures = ["size", "data", "data words", "headers", "depth"].map(Right);
    write_grid(out, &[&[Left("module")], &figures[..]].concat(), rows)?;

    writeln!(out)?;
    let rows = total.tags.iter();
    let rows = rows
        .map(|it| [it.tag.to_string(), it.name.to_string(), number(it.count), number(it.words)]);
    write_grid(out, &[Right("tag"), Left("name"), Right("blocks"), Right("data words")], rows)
}
