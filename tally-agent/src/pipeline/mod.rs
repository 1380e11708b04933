//! The agent's loop: on a timer, drain the rings into the model and its records into a consumer.

mod drain;
mod wake;

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::sleep;

use crate::event::{self, Body, Consumer, Loss, Record, Start};
use crate::model::argv::ArgvPolicy;
use crate::model::{FaultPolicy, Names, Table};
use crate::probe::{self, Faults, Probes};
use crate::source::clock::{self, BootTime};
use crate::source::proc::Proc;
use crate::source::sampler::Sampler;
use crate::source::users::Users;
use wake::Wake;

/// How long a message can wait in a ring. Batches are what make a process cheap.
const TICK: Duration = Duration::from_millis(100);
/// The tick once nothing has happened for a while, since ticks are all that an idle agent costs.
const IDLE_TICK: Duration = Duration::from_millis(200);
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// How often the kernel is asked whether it skipped a probe.
const SKIP_CHECK: Duration = Duration::from_secs(1);
/// How long a stop waits for /proc, and for processes that are leaving their CPU.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Settings {
    pub probes: probe::Settings,
    pub argv_policy: ArgvPolicy,
    pub sample_interval: Duration,
}

/// Attached probes, and the model that makes records of what they see.
pub struct Agent {
    probes: Probes,
    table: Table,
    start: Start,
    boot_time: BootTime,
    sample_interval: Duration,
    last_active: Instant,
}

impl Agent {
    /// Loads and attaches the probes. It leaves no thread running, so that the caller can still
    /// drop privileges for the whole process.
    pub fn attach(settings: Settings) -> Result<Self> {
        let probes = Probes::attach(&settings.probes)?;
        // Parsing the kernel's BTF takes several times the agent's steady memory.
        crate::service::release_free_memory();
        let boot_id = boot_id()?;
        let start = Start {
            schema: event::SCHEMA,
            version: env!("CARGO_PKG_VERSION").into(),
            kernel: Some(nix::sys::utsname::uname()?.release().to_string_lossy().into()),
            boot_id: Some(boot_id.as_str().into()),
            sample_interval_ns: settings.sample_interval.as_nanos().try_into().ok(),
            unavailable: probes.unavailable.clone(),
            continued: false,
        };
        Ok(Self {
            table: table(&probes, &settings, &boot_id),
            probes,
            start,
            boot_time: BootTime::read(),
            last_active: Instant::now(),
            sample_interval: settings.sample_interval,
        })
    }

    /// Gives the consumer `start`, then records until `stop` resolves, then the last samples.
    /// `stop` is first polled after `start`.
    pub async fn run(
        mut self,
        consumer: &mut impl Consumer,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let mut sampler = Sampler::start(Proc::default())?;
        let mut wake = Wake::new(&self.probes)?;
        self.census(&mut sampler, consumer)?;
        consumer.accept(&Record::now(Body::Start(self.start.clone())));
        consumer.flush()?;

        let mut stop = pin!(stop);
        let (mut last_census, mut last_skip_check) = (Instant::now(), Instant::now());
        let mut sampling = true;
        loop {
            let tick = if self.last_active.elapsed() < IDLE_AFTER { TICK } else { IDLE_TICK };
            tokio::select! {
                biased;
                () = &mut stop => break,
                woken = wake.next(tick) => woken?,
            }
            self.step(&mut sampler, consumer)?;
            if sampler.unanswered() == 0 && std::mem::take(&mut sampling) {
                crate::service::release_free_memory();
            }
            if is_due(&mut last_census, self.sample_interval) {
                self.census(&mut sampler, consumer)?;
                sampling = true;
            }
            if is_due(&mut last_skip_check, SKIP_CHECK) {
                report(self.probes.take_skips()?, consumer);
            }
            sampler.request(self.table.due_looks(clock::boot_ns()));
            consumer.flush()?;
        }
        self.finish(sampler, consumer).await
    }

    /// Readings are taken before the rings are drained and used after, so that by then any exit or
    /// exec that came before them is known.
    fn step(&mut self, sampler: &mut Sampler, consumer: &mut impl Consumer) -> Result<()> {
        self.table.set_boot_time(self.boot_time.current());
        let unread = sampler.poll(|reading| self.table.stage(reading))?;
        if drain::drain(&mut self.probes, &mut self.table, consumer)? {
            self.last_active = Instant::now();
        }
        self.table.settle(&mut |record| consumer.accept(record));
        report(self.probes.take_losses()?, consumer);
        report(Loss::of("proc", "reading", unread), consumer);
        Ok(())
    }

    fn census(&mut self, sampler: &mut Sampler, consumer: &mut impl Consumer) -> Result<()> {
        let mut emit = |record: &Record| consumer.accept(record);
        self.probes.census(|thread| self.table.apply(thread, &mut emit))?;
        sampler.request(self.table.end_census(&mut emit));
        Ok(())
    }

    async fn finish(mut self, mut sampler: Sampler, consumer: &mut impl Consumer) -> Result<()> {
        let deadline = Instant::now() + GRACE;
        self.step(&mut sampler, consumer)?;
        self.census(&mut sampler, consumer)?;
        loop {
            self.step(&mut sampler, consumer)?;
            let waiting = sampler.unanswered() > 0 || self.table.awaits_exit();
            if !waiting || Instant::now() > deadline {
                break;
            }
            consumer.flush()?;
            sleep(Duration::from_millis(1)).await;
        }
        self.table.stop_waiting(&mut |record| consumer.accept(record));
        report(Loss::of("proc", "reading", sampler.unanswered() as u64), consumer);
        report(self.probes.take_skips()?, consumer);
        consumer.flush()
    }
}

/// An empty model for what these probes send.
pub fn table(probes: &Probes, settings: &Settings, boot_id: &str) -> Table {
    let mut users = Users::default();
    let users = Box::new(move |uid| users.name(uid));
    let names = Names::new(boot_id, probes.armed_at_ns, settings.argv_policy.clone(), users);
    let faults = FaultPolicy {
        period: settings.probes.fault_period.into(),
        events: settings.probes.faults == Faults::Events,
    };
    let mut table = Table::new(names, probes.measured.clone(), faults);
    table.set_boot_time(BootTime::read().current());
    table
}

pub fn boot_id() -> Result<String> {
    let id = procfs::sys::kernel::random::boot_id().context("cannot read the boot id")?;
    Ok(id.trim().to_owned())
}

/// The runtime that [`Agent::run`] needs. One thread does it all, so no work changes CPU.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

fn report(losses: impl IntoIterator<Item = Loss>, consumer: &mut impl Consumer) {
    losses.into_iter().for_each(|loss| consumer.accept(&Record::now(Body::Loss(loss))));
}

fn is_due(last: &mut Instant, period: Duration) -> bool {
    let due = last.elapsed() >= period;
    if due {
        *last = Instant::now();
    }
    due
}
