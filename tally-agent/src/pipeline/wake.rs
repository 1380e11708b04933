//! Wakes the agent before its timer when a ring is filling up.

use std::future::poll_fn;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::task::Poll;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::probe::Probes;

pub struct Wake(Vec<AsyncFd<OwnedFd>>);

impl Wake {
    pub fn new(probes: &Probes) -> io::Result<Self> {
        let faults = probes.faults.rings().iter().map(AsFd::as_fd);
        let rings = faults.chain([probes.lifecycle.as_fd()]);
        let watched = rings.map(|ring| {
            let ring = ring.try_clone_to_owned()?;
            // SAFETY: an `OwnedFd` owns its descriptor and never changes it.
            Ok(unsafe { AsyncFd::register_with_interest(ring, Interest::READABLE) }?)
        });
        watched.collect::<io::Result<_>>().map(Self)
    }

    /// Resolves when a probe has forced a wake-up, which ordinary messages do not.
    pub async fn filling(&self) {
        poll_fn(|context| {
            let mut woken = Poll::Pending;
            for ring in &self.0 {
                if let Poll::Ready(Ok(mut ready)) = ring.poll_read_ready(context) {
                    ready.clear_ready();
                    woken = Poll::Ready(());
                }
            }
            woken
        })
        .await;
    }
}
