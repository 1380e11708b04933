//! Checks the host, loads the probes with this kernel's offsets, and attaches them.

mod btf;
mod hooks;
mod kernel;
mod measured;
pub mod preflight;
mod settings;

pub use kernel::Kernel;
pub use settings::{Faults, Settings, Tree};

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use aya::{Ebpf, EbpfLoader};
use aya_log::EbpfLogger;
use tally_common::control;

use crate::event::{Loss, Text};
use crate::model::Measured;
use crate::source::cursor::Cursor;
use crate::source::kernel::{self as source, Census, FaultRing, Lifecycle, SharedState};
use hooks::Hooks;

/// Built from `tally-ebpf` by `cargo xtask ebpf`.
static OBJECT: &[u8] = aya::include_bytes_aligned!("tally.bpf.o");

/// The attached probes, and the rings that they fill.
pub struct Probes {
    pub lifecycle: Lifecycle,
    /// One ring per CPU; none under [`Faults::Off`].
    pub faults: Cursor<FaultRing>,
    pub measured: Measured,
    /// The fields that this host cannot fill, each with the reason.
    pub unavailable: BTreeMap<Text, Text>,
    /// When the last hook was attached, by the boot clock.
    pub armed_at_ns: u64,
    hooks: Hooks,
    shared: SharedState,
    logger: Option<EbpfLogger<&'static dyn log::Log>>,
}

impl Probes {
    pub fn attach(settings: &Settings) -> Result<Self> {
        preflight::privileges()?;
        preflight::pid_namespace()?;
        preflight::lockdown()?;
        let kernel = Kernel::inspect()?;
        let cpus = aya::util::nr_cpus().map_err(|(_, error)| error)? as u32;
        let mut ebpf = load(&kernel, settings, cpus)?;

        let logger = is_verbose().then(|| EbpfLogger::init(&mut ebpf)).transpose()?;
        let mut hooks = Hooks::attach(ebpf, &kernel, settings)?;
        let mut map = |name| hooks.take_map(name);
        let lifecycle = Lifecycle::new(map("LIFECYCLE")?, settings.ring_bytes(cpus))?;
        let mut shared = SharedState::new(map("SHARED")?)?;
        let faults = FaultRing::create_all(
            if settings.faults == Faults::Off { 0 } else { cpus },
            settings.fault_ring_bytes(),
            [map("FAULT_RINGS")?, map("FAULTS_LOST")?, map("FAULTS_PAUSED")?],
        )?;

        let armed_at_ns = shared.arm()?;
        let (measured, unavailable) =
            measured::survey(&kernel, settings, hooks.sees_memory_at_exit);
        let faults = Cursor::new(faults);
        Ok(Self { lifecycle, faults, measured, unavailable, armed_at_ns, hooks, shared, logger })
    }

    /// Visits every live thread in scope, and enrols those older than the probes.
    pub fn census(&mut self, visit: impl FnMut(source::Message)) -> Result<()> {
        Census::new(self.hooks.open_census()?).read(visit).context("cannot list the processes")
    }

    /// What the probes have lost since the last call.
    pub fn take_losses(&mut self) -> Result<Vec<Loss>> {
        if let Some(logger) = &mut self.logger {
            logger.flush();
        }
        self.shared.take_losses()
    }

    /// The runs that the kernel has skipped since the last call, and the CPUs that it no longer
    /// runs a program on. It looks at a file for each program and CPU.
    pub fn take_skips(&mut self) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        self.hooks.count_skips(|what, count| losses.extend(Loss::of("probe", what, count)))?;
        losses.extend(Loss::of("perf", "cpu", self.hooks.count_uncovered_cpus()?));
        Ok(losses)
    }
}

fn load(kernel: &Kernel, settings: &Settings, cpus: u32) -> Result<Ebpf> {
    let root_pid = match settings.tree {
        Tree::Any => 0,
        Tree::Pid(pid) => preflight::process_exists(pid).map(|()| pid)?,
        Tree::Children => std::process::id(),
    };
    let globals = control::Settings {
        cgroup_id: settings.cgroup.as_deref().map_or(Ok(0), preflight::cgroup_id)?,
        root_pid,
        descendants_only: (settings.tree == Tree::Children).into(),
        capture_argv: settings.capture_argv.into(),
        fault_period: settings.fault_period,
        page_shift: measured::page_bytes().ilog2(),
        lifecycle_ring_bytes: settings.ring_bytes(cpus),
        fault_ring_bytes: settings.fault_ring_bytes(),
        arm64: cfg!(target_arch = "aarch64").into(),
    };
    let log_level = if is_verbose() { u8::MAX } else { 0 };
    EbpfLoader::new()
        // The offsets are already resolved, so there is nothing to relocate.
        .btf(None)
        .override_global("LAYOUT", bytemuck::bytes_of(&kernel.layout), true)
        .override_global("SETTINGS", bytemuck::bytes_of(&globals), true)
        .override_global(aya_log::LEVEL, &log_level, true)
        .map_max_entries("LIFECYCLE", settings.ring_bytes(cpus))
        .map_max_entries("PROCESSES", settings.max_tasks(cpus))
        .map_max_entries("THREADS", settings.max_tasks(cpus))
        .map_max_entries("FAULT_RINGS", cpus)
        .map_max_entries("FAULTS_LOST", cpus)
        .map_max_entries("FAULTS_PAUSED", cpus)
        .load(OBJECT)
        .context("cannot load the probes")
}

fn is_verbose() -> bool {
    log::log_enabled!(log::Level::Debug)
}
