//! Which tests run in which guest, and what came of them.

use super::guest::{Guest, Outcome};
use super::kernel::Kernel;
use crate::arch::Arch;
use anyhow::{Result, ensure};
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

/// A module of `tests/guest` that needs a machine of its own.
struct SpecialBoot {
    module: &'static str,
    kernels: &'static [Kernel],
    cpus: u32,
    kernel_args: &'static str,
}

const SPECIAL_BOOTS: [SpecialBoot; 2] = [
    SpecialBoot {
        module: "cgroup_v1",
        kernels: &[Kernel::Linux6_1, Kernel::Linux6_12],
        cpus: 2,
        kernel_args: "cgroups=v1",
    },
    // Debian's arm64 kernels cannot be made preemptible at boot.
    SpecialBoot {
        module: "many_cpus",
        kernels: &[Kernel::Linux6_1, Kernel::Linux6_12],
        cpus: 8,
        kernel_args: "preempt=full",
    },
];

/// One boot.
pub struct Job {
    guest: Guest,
    module: Option<&'static str>,
    script: String,
}

/// The boots that the tests matching `filter` need. One of a special boot is named with its module.
pub fn jobs(guest: &Guest, filter: Option<&str>) -> Vec<Job> {
    let quote = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let is_named = |boot: &SpecialBoot| filter.is_some_and(|name| name.starts_with(boot.module));
    let mut jobs = Vec::new();
    if !SPECIAL_BOOTS.iter().any(is_named) {
        let filter = filter.map(quote).unwrap_or_default();
        let skips = SPECIAL_BOOTS.map(|boot| format!(" --skip {}::", boot.module)).concat();
        let script = format!(
            "uname -srm
            live {filter}; status=$?
            guest --test-threads=1 {filter}{skips} && exit $status"
        );
        jobs.push(Job { guest: guest.clone(), module: None, script });
    }
    for boot in &SPECIAL_BOOTS {
        if boot.kernels.contains(&guest.kernel) && (filter.is_none() || is_named(boot)) {
            let mut guest = Guest { cpus: boot.cpus, ..guest.clone() };
            guest.kernel_args.push(boot.kernel_args.into());
            let filter = quote(filter.unwrap_or(&format!("{}::", boot.module)));
            let script = format!("guest --test-threads=1 {filter}");
            jobs.push(Job { guest, module: Some(boot.module), script });
        }
    }
    jobs
}

/// Runs the jobs, one for each core, and returns how many tests passed.
/// `reproduce` is the command line that failures add a kernel and a test to.
pub fn run(mut jobs: Vec<Job>, reproduce: &str) -> Result<usize> {
    let workers = thread::available_parallelism()?.get().min(jobs.len());
    // The longest go first, so that no core idles at the end.
    jobs.sort_by_key(|job| (job.module.is_some(), job.guest.kernel.arch() == Arch::HOST));
    let queue = Mutex::new(jobs.into_iter());
    let next = || queue.lock().expect("no worker panics").next();
    let work = || std::iter::from_fn(next).map(|job| job.run(workers > 1, reproduce)).collect();
    let reports: Vec<Report> = thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| -> Vec<_> { worker.join().expect("no worker panics") })
            .collect()
    });
    println!();
    reports.iter().for_each(|report| println!("{}", report.text));
    let failed = reports.iter().filter(|report| report.failed).count();
    ensure!(failed == 0, "{failed} of {} guests failed", reports.len());
    Ok(reports.iter().map(|report| report.tests_passed).sum())
}

struct Report {
    failed: bool,
    tests_passed: usize,
    text: String,
}

impl Job {
    fn run(mut self, shares_output: bool, reproduce: &str) -> Report {
        let (kernel, module) = (self.guest.kernel, self.module.unwrap_or_default());
        let name = format!("{kernel} {module}").trim_end().to_owned();
        if shares_output {
            self.guest.prefix = format!("[{name}] ");
        }
        eprintln!("xtask: booting {name}");
        let began = Instant::now();
        let (result, tests_passed, mut failures) = match self.guest.run(&self.script) {
            Ok(outcome) => (outcome.check(), count_passed(&outcome), failed_tests(&outcome)),
            Err(error) => (Err(error), 0, Vec::new()),
        };
        let mut text = format!("guest {name}: {tests_passed} passed in {:.0?}", began.elapsed());
        if let Err(error) = &result {
            text += &format!(", but FAILED: {error:#}. To reproduce:");
            if failures.is_empty() {
                failures.push(module.to_owned());
            }
            for test in failures {
                text += &format!("\n    {reproduce} --kernel {kernel} {test}");
            }
        }
        Report { failed: result.is_err(), tests_passed, text }
    }
}

fn count_passed(outcome: &Outcome) -> usize {
    let results = outcome.lines.iter().filter_map(|line| line.strip_prefix("test result: "));
    results.filter_map(|result| result.split(' ').nth(1)?.parse::<usize>().ok()).sum()
}

/// The names in libtest's closing lists of failures.
fn failed_tests(outcome: &Outcome) -> Vec<String> {
    let lists = outcome.lines.split(|line| line == "failures:").skip(1);
    let names = lists.flat_map(|list| list.iter().map_while(|line| line.strip_prefix("    ")));
    names.map(str::to_owned).collect()
}
