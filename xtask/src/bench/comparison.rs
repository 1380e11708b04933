//! Measures contenders in turn, so that a drifting machine treats them alike.

use crate::shell::Run;
use anyhow::{Context, Result, ensure};
use std::array;
use std::process::{Command, Stdio};
use std::time::Instant;

type Measure<'a, const N: usize> = Box<dyn FnMut() -> Result<[f64; N]> + 'a>;

/// Contenders that each give `N` figures a round. Ratios are to the first contender.
///
/// ```text
/// Comparison::new("Sum a day", ["s"])
///     .contender("tally", || Ok([seconds(&mut report)?]))
///     .contender("jq", || Ok([seconds(&mut jq)?]))
///     .run(5)?;
/// ```
pub struct Comparison<'a, const N: usize> {
    title: String,
    units: [&'a str; N],
    contenders: Vec<(String, Measure<'a, N>)>,
}

impl<'a, const N: usize> Comparison<'a, N> {
    pub fn new(title: impl Into<String>, units: [&'a str; N]) -> Self {
        Self { title: title.into(), units, contenders: Vec::new() }
    }

    pub fn contender(
        mut self,
        name: impl Into<String>,
        measure: impl FnMut() -> Result<[f64; N]> + 'a,
    ) -> Self {
        self.contenders.push((name.into(), Box::new(measure)));
        self
    }

    /// Prints a Markdown table, and returns each contender's medians.
    pub fn run(mut self, rounds: usize) -> Result<Vec<[f64; N]>> {
        let count = self.contenders.len();
        ensure!(rounds > 0 && count > 0, "{}: nothing to measure", self.title);
        let mut samples = vec![Vec::new(); count];
        for round in 0..rounds {
            // Each round starts one further on, so nobody always meets the cold caches.
            for index in (0..count).map(|turn| (round + turn) % count) {
                let (name, measure) = &mut self.contenders[index];
                samples[index].push(measure().with_context(|| format!("{}: {name}", self.title))?);
            }
        }
        let spreads: Vec<[Spread; N]> = samples
            .iter()
            .map(|rounds| {
                array::from_fn(|unit| Spread::of(rounds.iter().map(|figures| figures[unit])))
            })
            .collect();
        self.print(rounds, &spreads);
        Ok(spreads.iter().map(|row| row.map(|spread| spread.median)).collect())
    }

    fn print(&self, rounds: usize, spreads: &[[Spread; N]]) {
        let width = self.contenders.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        println!("\n{} (median of {rounds} rounds)\n", self.title);
        let headings =
            self.units.map(|unit| format!(" {unit:>10} | {:>17} | {:>7} |", "range", "ratio"));
        println!("| {:width$} |{}", "", headings.concat());
        println!("|-{:-<width$}-|{}", "", "-----------:|------------------:|--------:|".repeat(N));
        for ((name, _), row) in self.contenders.iter().zip(spreads) {
            let cells: [String; N] =
                array::from_fn(|unit| row[unit].cells(spreads[0][unit].median));
            println!("| {name:width$} |{}", cells.concat());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    fn of(figures: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = figures.collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);
        Self { least: sorted[0], median, most: sorted[last] }
    }

    /// A figure that a contender does not give is NaN.
    fn cells(self, baseline: f64) -> String {
        if self.median.is_nan() {
            return format!(" {:10} | {:17} | {:7} |", "", "", "");
        }
        let range = format!("{}–{}", three_digits(self.least), three_digits(self.most));
        let ratio = three_digits(self.median / baseline);
        format!(" {:>10} | {range:>17} | {ratio:>6}× |", three_digits(self.median))
    }
}

fn three_digits(figure: f64) -> String {
    let decimals = if figure == 0.0 { 0.0 } else { 2.0 - figure.abs().log10().floor() };
    format!("{figure:.*}", decimals as usize)
}

/// The wall time of a command, whose standard output is discarded.
pub fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    command.stdout(Stdio::null()).run()?;
    Ok(start.elapsed().as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    #[test]
    fn contenders_take_turns_and_keep_their_own_figures() {
        let order = RefCell::new(String::new());
        let turn = |name| {
            order.borrow_mut().push(name);
            Ok([order.borrow().len() as f64])
        };
        let comparison = Comparison::new("turns", ["turn"])
            .contender("a", || turn('a'))
            .contender("b", || turn('b'));
        assert_eq!(comparison.run(4).unwrap(), [[4.5], [4.5]]);
        assert_eq!(*order.borrow(), "abbaabba");
    }

    #[test]
    fn the_median_ignores_an_outlier() {
        let spread = Spread::of([900.0, 1.0, 2.0].into_iter());
        assert_eq!(spread, Spread { least: 1.0, median: 2.0, most: 900.0 });
    }
}
