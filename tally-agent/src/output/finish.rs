//! Ends a stream with its last sums and `stop`, in bounded time if need be.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::fcntl::{FcntlArg, fcntl};

use super::rollup::Reason;
use super::{Output, sum};
use crate::event::{Body, Loss, Record, Rollup, Text};

/// How long after a request to stop the queue, the last rollups and `stop` must each be written.
const DEADLINES: [Duration; 3] =
    [Duration::from_millis(1200), Duration::from_millis(1450), Duration::from_millis(1700)];

/// The least time that a step gets, however late it is.
const PATIENCE: Duration = Duration::from_millis(100);

/// The largest pipe that needs no privilege.
const WIDEST_PIPE: i32 = 1 << 20;

impl Output {
    /// Writes what is queued, the last rollups and `stop`, however slow the reader.
    pub fn finish(self) -> Result<()> {
        self.finish_unless(|| None)
    }

    /// Like `finish`, but returns within 2 s of the time that `asked_at` comes to give, or of the
    /// disk being full. What the reader has not taken by then is summed into one rollup.
    pub fn finish_unless(mut self, asked_at: impl Fn() -> Option<Instant>) -> Result<()> {
        let mut since = None;
        let mut drain = |output: &mut Self, deadline: Duration| -> Result<bool> {
            output.outbox.send();
            loop {
                let status = output.outbox.queue.wait(PATIENCE).context("cannot write records")?;
                since = since.or_else(&asked_at).or_else(|| status.failing.then(Instant::now));
                if status.backlog_bytes == 0 || since.is_some_and(|at| at.elapsed() >= deadline) {
                    return Ok(status.backlog_bytes == 0);
                }
            }
        };
        let mut unwritten = Rollup { reason: Reason::Shutdown.name(), ..Rollup::default() };

        // Widening a stalled pipe lets the writer end its line and add the totals.
        if !drain(&mut self, DEADLINES[0])? {
            self.abandon_queue(&mut unwritten);
            self.widen_pipe(WIDEST_PIPE / 2);
        }
        for group in self.rollups.take() {
            self.outbox.push(&Record::now(Body::Rollup(group)));
        }
        if !drain(&mut self, DEADLINES[1])? {
            self.abandon_queue(&mut unwritten);
        }
        let missing = unwritten.count;
        if !sum::is_empty(&unwritten) {
            self.outbox.push(&Record::now(Body::Rollup(unwritten)));
        }
        self.write_losses();
        self.outbox.send();
        let stop = self.totals();
        self.outbox.push(&Record::now(Body::Stop(stop.clone())));
        self.widen_pipe(WIDEST_PIPE);
        ensure!(
            drain(&mut self, DEADLINES[2])?,
            "the output is blocked, so it lacks `stop` and at least {missing} of {} exits",
            stop.exits_seen,
        );
        Ok(())
    }

    fn abandon_queue(&mut self, unwritten: &mut Rollup) {
        let ledger = self.outbox.take_back();
        sum::add_rollup(unwritten, &ledger.sum);
        let others = Loss { count: ledger.others, ..Loss::default() };
        for (what, loss) in [("exit", ledger.lost), ("record", others)] {
            if loss.count > 0 {
                let (stage, what) = (Reason::Shutdown.name(), Text::new_static(what));
                self.note_loss(&Loss { stage, what, ..loss });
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
