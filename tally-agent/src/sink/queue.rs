//! Hands batches of lines to the writing thread, which sleeps between them.

use std::collections::VecDeque;
use std::io;
use std::ops::AddAssign;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::writer::{Heading, Writer};
use super::{Destination, Lines};

/// A batch of this size is worth a system call of its own.
pub const BATCH_BYTES: usize = 224 * 1024;

/// Buffers kept for reuse.
const SPARES: usize = 2;

/// The memory of a backlog this large goes back to the kernel once it is written.
const LARGE_BACKLOG_BYTES: usize = 2 << 20;

/// How often a full disk is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// Each batch carries a `Note` of what its lines say, which comes back if they are never written.
pub struct Queue<Note>(Arc<Shared<Note>>);

struct Shared<Note> {
    state: Mutex<State<Note>>,
    work: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State<Note> {
    batches: VecDeque<(Lines, Note)>,
    spares: Vec<Lines>,
    status: Status,
    heading: Option<Heading>,
    reopen: bool,
    closed: bool,
    error: Option<io::Error>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// Lines not yet written, the batch being written included.
    pub backlog_bytes: usize,
    /// The last write failed, and is being retried.
    pub failing: bool,
}

impl<Note: Default + AddAssign + Send + 'static> Queue<Note> {
    pub fn spawn(destination: Destination) -> io::Result<Self> {
        let (state, work, drained) = Default::default();
        let shared = Arc::new(Shared { state, work, drained });
        let theirs = Arc::clone(&shared);
        std::thread::Builder::new().name("tally-writer".into()).spawn(move || {
            let result = theirs.write_until_closed(Writer::new(destination));
            theirs.lock().error = result.err();
            theirs.drained.notify_all();
        })?;
        Ok(Self(shared))
    }

    /// Queues the lines, and leaves an empty buffer in their place.
    pub fn send(&self, lines: &mut Lines, note: Note) {
        let mut state = self.0.lock();
        state.status.backlog_bytes += lines.size_bytes();
        match state.batches.back_mut() {
            // A long stall at a low rate must not hold one large buffer for every few lines.
            Some((last, last_note)) if last.size_bytes() + lines.size_bytes() <= BATCH_BYTES => {
                last.append(lines);
                *last_note += note;
                lines.clear();
            }
            _ => {
                let spare = state.spares.pop().unwrap_or_default();
                state.batches.push_back((std::mem::replace(lines, spare), note));
            }
        }
        drop(state);
        self.0.work.notify_one();
    }

    /// Fails if the writer has given up.
    pub fn status(&self) -> io::Result<Status> {
        self.0.lock().report()
    }

    /// Waits a while for the backlog to be written.
    pub fn wait(&self, timeout: Duration) -> io::Result<Status> {
        let busy = |state: &mut State<_>| state.status.backlog_bytes > 0 && state.error.is_none();
        self.0.drained.wait_timeout_while(self.0.lock(), timeout, busy).expect(POISONED).0.report()
    }

    /// Drops the batches that the writer has not begun, and sums their notes.
    pub fn take_back(&self) -> Note {
        let mut state = self.0.lock();
        let mut sum = Note::default();
        for (lines, note) in std::mem::take(&mut state.batches) {
            state.status.backlog_bytes -= lines.size_bytes();
            sum += note;
        }
        sum
    }

    pub fn set_heading(&self, heading: Heading) {
        self.0.lock().heading = Some(heading);
    }

    /// A function that has the file opened again by its name, as after a rename.
    pub fn reopener(&self) -> impl Fn() + use<Note> {
        let shared = Arc::clone(&self.0);
        move || {
            shared.lock().reopen = true;
            shared.work.notify_one();
        }
    }
}

impl<Note> Drop for Queue<Note> {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.work.notify_one();
    }
}

impl<Note> State<Note> {
    fn report(&self) -> io::Result<Status> {
        let copy = |error: &io::Error| Err(io::Error::new(error.kind(), error.to_string()));
        self.error.as_ref().map_or(Ok(self.status), copy)
    }
}

const POISONED: &str = "nothing panics while holding the queue";

impl<Note> Shared<Note> {
    fn lock(&self) -> MutexGuard<'_, State<Note>> {
        self.state.lock().expect(POISONED)
    }

    fn write_until_closed(&self, mut writer: Writer) -> io::Result<()> {
        let mut peak_bytes = 0;
        loop {
            let idle =
                |state: &mut State<_>| state.batches.is_empty() && !state.reopen && !state.closed;
            let mut state = self.work.wait_while(self.lock(), idle).expect(POISONED);
            if state.closed {
                return Ok(());
            }
            let mut lines = state.batches.pop_front().map(|(lines, _)| lines).unwrap_or_default();
            writer.heading = state.heading.take().or(writer.heading);
            drop(state);

            self.persist(&mut writer, &lines)?;

            let mut state = self.lock();
            peak_bytes = state.status.backlog_bytes.max(peak_bytes);
            state.status.backlog_bytes -= lines.size_bytes();
            if state.spares.len() < SPARES {
                lines.clear();
                state.spares.push(lines);
            }
            if state.batches.is_empty() {
                drop(state);
                self.drained.notify_all();
                if std::mem::take(&mut peak_bytes) >= LARGE_BACKLOG_BYTES {
                    crate::service::release_free_memory();
                }
            }
        }
    }

    /// Writes the lines, for as long as it takes.
    fn persist(&self, writer: &mut Writer, lines: &Lines) -> io::Result<()> {
        let mut next = 0;
        loop {
            let reopen = std::mem::take(&mut self.lock().reopen);
            if reopen && let Err(error) = writer.destination.reopen() {
                log::warn!("cannot reopen the output, so the old file stays in use: {error}");
            }
            let result = writer.write(lines, &mut next);
            let was_failing = std::mem::replace(&mut self.lock().status.failing, result.is_err());
            match result {
                Ok(()) if was_failing => break log::warn!("writing has resumed"),
                Ok(()) => break,
                Err(error) if !writer.destination.may_recover_from(&error) => return Err(error),
                Err(error) if !was_failing => {
                    log::warn!("cannot write records, and will keep trying: {error}");
                }
                Err(_) => {}
            }
            let waiting = |state: &mut State<_>| !state.reopen && !state.closed;
            if self.work.wait_timeout_while(self.lock(), RETRY, waiting).expect(POISONED).0.closed {
                break;
            }
        }
        Ok(())
    }
}
