//! Tells systemd, if it started us, that the agent is ready and that it still drains its rings.

use std::time::{Duration, Instant};

use sd_notify::NotifyState;

use crate::event::{Consumer, Record};

/// A consumer whose first flush means ready, and whose later ones feed the watchdog.
pub struct Supervised<'a, C> {
    consumer: &'a mut C,
    watchdog: Option<Duration>,
    notified_at: Option<Instant>,
}

impl<'a, C> Supervised<'a, C> {
    pub fn new(consumer: &'a mut C) -> Self {
        Self { consumer, watchdog: sd_notify::watchdog_enabled(), notified_at: None }
    }
}

impl<C: Consumer> Consumer for Supervised<'_, C> {
    fn accept(&mut self, record: &Record) {
        self.consumer.accept(record);
    }

    fn notice(&mut self, pid: u32) {
        self.consumer.notice(pid);
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        self.consumer.flush()?;
        match (self.notified_at, self.watchdog) {
            (None, _) => notify(NotifyState::Ready),
            (Some(at), Some(limit)) if at.elapsed() >= limit / 3 => notify(NotifyState::Watchdog),
            _ => return Ok(()),
        }
        self.notified_at = Some(Instant::now());
        Ok(())
    }
}

pub fn notify_stopping() {
    notify(NotifyState::Stopping);
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        log::warn!("cannot notify systemd: {error}");
    }
}
