//! Ends a stream with its last sums and `stop`, in bounded time if need be.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, fcntl};

use super::Output;
use crate::event::{Body, Loss, Record, Text};

/// How long each of the three steps may take once time is short.
const PATIENCE: Duration = Duration::from_millis(300);

/// The largest pipe that needs no privilege.
const WIDEST_PIPE: i32 = 1 << 20;

impl Output {
    /// Writes what is queued, the last rollups and `stop`, however slow the reader.
    pub fn finish(self) -> Result<()> {
        self.finish_unless(|| false)
    }

    /// Like `finish`, but returns within a second of `hurry` turning true or the disk being full.
    /// What the reader has not taken by then is summed into a `loss` record.
    pub fn finish_unless(mut self, hurry: impl Fn() -> bool) -> Result<()> {
        // Widening a stalled pipe lets the writer end its line and add the totals.
        if !self.drain(&hurry)? {
            self.abandon_queue();
            self.widen_pipe(WIDEST_PIPE / 2);
        }
        for group in self.rollups.take() {
            self.outbox.push(&Record::now(Body::Rollup(group)));
        }
        if !self.drain(&hurry)? {
            self.abandon_queue();
        }
        self.write_losses();
        let stop = self.totals();
        self.outbox.push(&Record::now(Body::Stop(stop.clone())));
        self.widen_pipe(WIDEST_PIPE);
        ensure!(
            self.drain(&hurry)?,
            "the output is blocked, so it lacks `stop` and at least {} of {} exits",
            stop.exits_lost,
            stop.exits_seen,
        );
        Ok(())
    }

    /// Says whether everything was written.
    fn drain(&mut self, hurry: impl Fn() -> bool) -> Result<bool> {
        self.outbox.send();
        loop {
            let status = self.outbox.queue.wait(PATIENCE).context("cannot write records")?;
            if status.backlog_bytes == 0 || status.failing || hurry() {
                return Ok(status.backlog_bytes == 0);
            }
        }
    }

    fn abandon_queue(&mut self) {
        let unwritten = self.outbox.queue.take_back();
        self.outbox.total.forget(&unwritten);
        let mut cpu_delta_ns = Some(unwritten.cpu_delta_ns);
        for (what, count, cpu_ns) in [
            ("exit", unwritten.exits(), Some(unwritten.cpu_ns)),
            ("record", unwritten.others, None),
        ] {
            if count > 0 {
                let (stage, what) = (Text::new_static("output"), Text::new_static(what));
                self.note_loss(&Loss {
                    stage,
                    what,
                    count,
                    cpu_ns,
                    cpu_delta_ns: cpu_delta_ns.take(),
                });
            }
        }
    }

    fn widen_pipe(&self, bytes: i32) {
        if let Some(stream) = &self.stream {
            // Anything but a pipe refuses, and so may a pipe: the last step then reports it.
            fcntl(stream, FcntlArg::F_SETPIPE_SZ(bytes)).ok();
        }
    }
}
