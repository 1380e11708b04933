//! Takes the pipeline's records, and gives each a line or a place in a sum, so that totals survive.

mod finish;
mod ledger;
mod metrics;
mod outbox;
mod rate;
mod rollup;
mod sum;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use self::metrics::Metrics;
use self::outbox::Outbox;
use self::rate::RateLimit;
use self::rollup::{Reason, Rollups};
use crate::encode::{Encoder, Format};
use crate::event::{Body, Consumer, Loss, Record, Stop, Text};
use crate::filter::{Filter, Subject};
use crate::sink::Destination;

#[derive(Clone, Debug)]
pub struct Settings {
    pub format: Format,
    pub host_name: Option<String>,
    pub filter: Filter,
    /// Lines a second, beyond which records are rolled up.
    pub max_rate: Option<u32>,
    pub rollup_interval: Duration,
    /// Unwritten bytes, beyond which records are rolled up.
    pub queue_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: Format::Json,
            host_name: None,
            filter: Filter::default(),
            max_rate: None,
            rollup_interval: Duration::from_secs(10),
            queue_bytes: 12 << 20,
        }
    }
}

pub struct Output {
    outbox: Outbox,
    filter: Filter,
    rate: Option<RateLimit>,
    rollups: Rollups,
    rollup_interval: Duration,
    rolled_up_at: Instant,
    /// Losses that wait for room in the queue, by stage and kind.
    losses: BTreeMap<(Text, Text), Loss>,
    /// The destination, if it is a pipe or the like.
    stream: Option<File>,
    metrics: Option<Metrics>,
}

impl Output {
    /// Starts the writing thread.
    pub fn new(destination: Destination, settings: Settings) -> Result<Self> {
        let encoder = Encoder::new(settings.format, settings.host_name.as_deref());
        Ok(Self {
            stream: destination.stream(),
            outbox: Outbox::new(destination, encoder, settings.queue_bytes)?,
            filter: settings.filter,
            rate: settings.max_rate.map(RateLimit::new),
            rollups: Rollups::default(),
            rollup_interval: settings.rollup_interval,
            rolled_up_at: Instant::now(),
            losses: BTreeMap::new(),
            metrics: None,
        })
    }

    /// Appends to a file that is already open, without rotation, and with room for any burst.
    pub fn to_file(file: File, settings: Settings) -> Result<Self> {
        Self::new(Destination::from_file(file)?, Settings { queue_bytes: 1 << 30, ..settings })
    }

    /// A function that has the file opened again by its name, as SIGHUP asks.
    pub fn reopener(&self) -> impl Fn() + use<> {
        self.outbox.queue.reopener()
    }

    /// What has become of the exits up to the last flush, but for sums that are still open.
    pub fn totals(&self) -> Stop {
        self.outbox.total.clone()
    }

    pub fn count_in(&mut self, metrics: Metrics) {
        self.metrics = Some(metrics);
    }

    /// Resolves when the reader of a pipe has gone, even if nothing is being written.
    pub fn closed(&self) -> impl Future<Output = ()> + use<> {
        let stream = self.stream.as_ref().and_then(|stream| stream.try_clone().ok());
        async move {
            // SAFETY: a `File` owns its descriptor and never changes it.
            let watch = |file| unsafe { AsyncFd::register_with_interest(file, Interest::ERROR) };
            match stream.and_then(|stream| watch(stream).ok()) {
                Some(stream) if stream.ready(Interest::ERROR).await.is_ok() => {}
                _ => std::future::pending().await,
            }
        }
    }

    /// Why a record cannot have a line of its own, if it cannot.
    fn obstacle(&mut self, body: &Body) -> Option<Reason> {
        let subject = Subject::of(body);
        if subject.as_ref().is_some_and(|subject| !self.filter.passes(subject)) {
            Some(Reason::Filter)
        } else if !self.outbox.has_room() {
            Some(Reason::Queue)
        } else if self.rate.as_mut().is_some_and(|rate| !rate.admit())
            && !subject.as_ref().is_some_and(|subject| subject.oom_killed)
        {
            Some(Reason::Rate)
        } else {
            None
        }
    }

    /// Accounts for a record that gets no line.
    fn sum_up(&mut self, record: &Record, reason: Reason) {
        match &record.body {
            Body::Sample(_) => self.rollups.add(record, reason),
            Body::Exit(_) => {
                self.rollups.add(record, reason);
                self.metrics.as_ref().inspect(|metrics| metrics.count_rolled_up());
            }
            other => {
                let (stage, what) = (reason.name(), Text::new_static(other.kind()));
                let loss = Loss { stage, what, count: 1, ..Loss::default() };
                self.metrics.as_ref().inspect(|metrics| metrics.count_loss(&loss));
                self.note_loss(&loss);
            }
        }
    }

    fn note_loss(&mut self, loss: &Loss) {
        let sum = self
            .losses
            .entry((loss.stage.clone(), loss.what.clone()))
            .or_insert_with(|| Loss { count: 0, cpu_ns: None, cpu_delta_ns: None, ..loss.clone() });
        sum::add_loss(sum, loss);
    }

    fn write_losses(&mut self) {
        for loss in std::mem::take(&mut self.losses).into_values() {
            self.outbox.push(&Record::now(Body::Loss(loss)));
        }
    }
}

impl Consumer for Output {
    fn accept(&mut self, record: &Record) {
        match (&mut self.metrics, &record.body) {
            (Some(metrics), Body::Exit(exit)) => metrics.count_exit(exit),
            (Some(metrics), Body::Loss(loss)) => metrics.count_loss(loss),
            (_, Body::Start(start)) => self.outbox.continue_with(start),
            _ => {}
        }
        match &record.body {
            Body::Loss(loss) if !self.outbox.has_room() => self.note_loss(loss),
            Body::Start(_) | Body::Loss(_) | Body::Rollup(_) | Body::Stop(_) => {
                self.outbox.push(record);
            }
            body => match self.obstacle(body) {
                None => self.outbox.push(record),
                Some(reason) => self.sum_up(record, reason),
            },
        }
    }

    fn flush(&mut self) -> Result<()> {
        let now = Instant::now();
        if let Some(rate) = &mut self.rate {
            rate.refill(now);
        }
        if self.outbox.has_room() {
            self.write_losses();
        }
        if now - self.rolled_up_at >= self.rollup_interval {
            let mut groups = self.rollups.take();
            while self.outbox.has_room()
                && let Some(group) = groups.next()
            {
                self.outbox.push(&Record::now(Body::Rollup(group)));
            }
            drop(groups);
            if self.rollups.is_empty() {
                self.rolled_up_at = now;
            }
        }
        self.outbox.send();
        let status = self.outbox.queue.status().context("cannot write records")?;
        if let Some(metrics) = &mut self.metrics {
            metrics.update(now, status.backlog_bytes);
        }
        Ok(())
    }
}
