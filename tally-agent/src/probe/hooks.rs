//! Chooses the programs that suit this kernel, and attaches them.

use std::collections::HashSet;
use std::fs;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use aya::maps::Map;
use aya::programs::perf_event::{PerfEventConfig, PerfEventScope, SamplePolicy, SoftwareEvent};
use aya::programs::{BtfTracePoint, FEntry, Iter, KProbe, PerfEvent, Program, ProgramError};
use aya::{Btf, Ebpf};

use super::kernel::Kernel;
use super::{Faults, Settings};

const CENSUS: &str = "tally_census";

/// The attached programs. Dropping them detaches them.
pub struct Hooks {
    ebpf: Ebpf,
    attached: Vec<Hook>,
    /// The CPUs last seen online, if perf events are in use.
    perf_cpus: Option<HashSet<OnlineCpu>>,
    /// Whether the exit hook runs while the address space is still there.
    pub sees_memory_at_exit: bool,
}

struct Hook {
    program: &'static str,
    /// What is lost when the kernel skips a run.
    sees: &'static str,
    skipped: u64,
}

impl Hooks {
    pub fn attach(ebpf: Ebpf, kernel: &Kernel, settings: &Settings) -> Result<Self> {
        let btf = Btf::from_sys_fs()?;
        let mut hooks =
            Self { ebpf, attached: Vec::new(), perf_cpus: None, sees_memory_at_exit: true };
        hooks.tracepoint(&btf, "tally_switch", "sched_switch", "thread_end")?;
        hooks.exit(&btf, kernel)?;
        hooks.tracepoint(&btf, "tally_exec", "sched_process_exec", "exec")?;
        hooks.tracepoint(&btf, "tally_fork", "task_newtask", "fork")?;
        if settings.faults != Faults::Off && kernel.has_fault_tracepoint {
            hooks.tracepoint(&btf, "tally_fault", "page_fault_user", "fault")?;
        } else if settings.faults != Faults::Off {
            hooks.perf("tally_fault_perf", SoftwareEvent::PageFaults, settings.fault_period)?;
        }
        if settings.faults == Faults::Events {
            hooks.perf("tally_major", SoftwareEvent::PageFaultsMaj, 1)?;
        }
        hooks.program::<Iter>(CENSUS)?.load("task", &btf).context("cannot load the census")?;
        Ok(hooks)
    }

    fn program<'a, P>(&'a mut self, name: &str) -> Result<&'a mut P>
    where
        &'a mut P: TryFrom<&'a mut Program, Error = ProgramError>,
    {
        Ok(self.ebpf.program_mut(name).with_context(|| format!("no program {name}"))?.try_into()?)
    }

    fn note(&mut self, program: &'static str, sees: &'static str) {
        log::debug!("attached {program}");
        self.attached.push(Hook { program, sees, skipped: 0 });
    }

    fn tracepoint(
        &mut self,
        btf: &Btf,
        name: &'static str,
        tracepoint: &str,
        sees: &'static str,
    ) -> Result<()> {
        let program = self.program::<BtfTracePoint>(name)?;
        (program.load(tracepoint, btf).and_then(|()| program.attach()))
            .with_context(|| format!("cannot hook the tracepoint {tracepoint}"))?;
        self.note(name, sees);
        Ok(())
    }

    fn exit(&mut self, btf: &Btf, kernel: &Kernel) -> Result<()> {
        const SEES: &str = "memory_at_exit";
        if !kernel.exit_tracepoint_has_memory {
            match self.before_exit_tracepoint(btf) {
                Ok(program) => {
                    self.note(program, SEES);
                    return Ok(());
                }
                Err(error) => log::debug!("cannot hook taskstats_exit: {error:#}"),
            }
            self.sees_memory_at_exit = false;
        }
        self.tracepoint(btf, "tally_exit", "sched_process_exit", SEES)
    }

    /// arm64 got fentry only in Linux 6.4, so there a kprobe does it.
    fn before_exit_tracepoint(&mut self, btf: &Btf) -> Result<&'static str> {
        const FUNCTION: &str = "taskstats_exit";
        let fentry = self.program::<FEntry>("tally_exit_fentry")?;
        if fentry.load(FUNCTION, btf).and_then(|()| fentry.attach()).is_ok() {
            return Ok("tally_exit_fentry");
        }
        let kprobe = self.program::<KProbe>("tally_exit_kprobe")?;
        kprobe.load()?;
        kprobe.attach(FUNCTION, 0)?;
        Ok("tally_exit_kprobe")
    }

    fn perf(&mut self, name: &'static str, event: SoftwareEvent, period: u32) -> Result<()> {
        let online = online_cpus()?;
        let program = self.program::<PerfEvent>(name)?;
        program.load().with_context(|| format!("cannot load {name}"))?;
        for &OnlineCpu { number: cpu, .. } in &online {
            let (config, scope) =
                (PerfEventConfig::Software(event), PerfEventScope::AllProcessesOneCpu { cpu });
            program.attach(config, scope, SamplePolicy::Period(period.into()), false).context(
                "cannot open the perf event for page faults; --faults off does without it",
            )?;
        }
        self.note(name, "fault");
        self.perf_cpus = Some(online);
        Ok(())
    }

    pub fn take_map(&mut self, name: &str) -> Result<Map> {
        self.ebpf.take_map(name).with_context(|| format!("the probes have no map {name}"))
    }

    /// Starts a walk over every live thread.
    pub fn open_census(&mut self) -> Result<fs::File> {
        let program = self.program::<Iter>(CENSUS)?;
        let link = program.attach()?;
        Ok(program.take_link(link)?.into_file()?)
    }

    /// Passes on how many runs of each program the kernel has skipped since the last call.
    pub fn count_skips(&mut self, mut skipped: impl FnMut(&'static str, u64)) -> Result<()> {
        for hook in &mut self.attached {
            let program = self.ebpf.program(hook.program).context("a program has gone")?;
            let path = format!("/proc/self/fdinfo/{}", program.fd()?.as_fd().as_raw_fd());
            let info = fs::read_to_string(path)?;
            let total = info.lines().find_map(|line| line.strip_prefix("recursion_misses:"));
            let total = total.map_or(Ok(0), |total| total.trim().parse())?;
            skipped(hook.sees, total - std::mem::replace(&mut hook.skipped, total));
        }
        Ok(())
    }

    /// How many CPUs have come online without perf events since the last call. An event dies with
    /// its CPU, and opening another takes a privilege that the agent gives up.
    pub fn count_uncovered_cpus(&mut self) -> Result<u64> {
        let Some(cpus) = &mut self.perf_cpus else { return Ok(0) };
        let before = std::mem::replace(cpus, online_cpus()?);
        Ok(cpus.difference(&before).count() as u64)
    }
}

/// A CPU that goes offline and comes back between two looks compares unequal to itself.
#[derive(PartialEq, Eq, Hash)]
struct OnlineCpu {
    number: u32,
    /// The kernel makes this directory anew each time that the CPU comes online.
    topology_inode: Option<u64>,
}

fn online_cpus() -> Result<HashSet<OnlineCpu>> {
    let numbers = aya::util::online_cpus().map_err(|(_, error)| error);
    let identify = |number| {
        let topology = fs::metadata(format!("/sys/devices/system/cpu/cpu{number}/topology"));
        OnlineCpu { number, topology_inode: topology.ok().map(|found| found.ino()) }
    };
    Ok(numbers.context("cannot list the CPUs")?.into_iter().map(identify).collect())
}
