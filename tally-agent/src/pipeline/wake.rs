//! Wakes the agent at each tick, and sooner when a ring is filling up.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::task::Poll;
use std::time::Duration;

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::probe::Probes;

pub struct Wake {
    /// tokio's own timer wheel wakes twice for each tick, and wake-ups are all of the idle cost.
    timer: TimerFd,
    tick: Duration,
    watched: Vec<AsyncFd<OwnedFd>>,
}

impl Wake {
    pub fn new(probes: &Probes) -> io::Result<Self> {
        let flags = TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC;
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, flags)?;
        let faults = probes.faults.rings().iter().map(AsFd::as_fd);
        let watched = faults.chain([probes.lifecycle.as_fd(), timer.as_fd()]).map(|source| {
            let source = source.try_clone_to_owned()?;
            // SAFETY: an `OwnedFd` owns its descriptor and never changes it.
            Ok(unsafe { AsyncFd::register_with_interest(source, Interest::READABLE) }?)
        });
        Ok(Self { watched: watched.collect::<io::Result<_>>()?, timer, tick: Duration::ZERO })
    }

    /// Resolves at a tick, or when a probe has forced a wake-up, which ordinary messages do not.
    pub async fn next(&mut self, tick: Duration) -> io::Result<()> {
        if std::mem::replace(&mut self.tick, tick) != tick {
            self.timer.set(Expiration::Interval(tick.into()), TimerSetTimeFlags::empty())?;
        }
        poll_fn(|context| {
            let mut woken = Poll::Pending;
            for source in &self.watched {
                if let Poll::Ready(Ok(mut ready)) = source.poll_read_ready(context) {
                    ready.clear_ready();
                    woken = Poll::Ready(());
                }
            }
            woken
        })
        .await;
        // Reading a tick lets the timer go on. There is none to read if a ring woke us.
        _ = self.timer.wait();
        Ok(())
    }
}
