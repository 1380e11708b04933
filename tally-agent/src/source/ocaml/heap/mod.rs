//! Sizes the values that a live native OCaml 5 program can reach from its global roots.

mod memory;
mod pause;
mod program;
mod roots;
mod sizes;
mod walk;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{SigSet, Signal};

use memory::{Memory, Snapshot};
use pause::Pause;
use program::Program;
pub use sizes::{Heap, Module, Sizes, Tag};
use walk::{Halt, Walk};

/// How long the program runs between two attempts to find it outside a collection.
const RETRY_AFTER: Duration = Duration::from_millis(2);
const LOOK_AGAIN_AFTER: Duration = Duration::from_micros(100);
/// How long such attempts go on.
const RETRY_FOR: Duration = Duration::from_secs(5);
/// How long past its deadline a read of the program's memory may hang.
const GRACE: Duration = Duration::from_secs(1);

/// What to walk, and for how long.
#[derive(Clone)]
pub struct Request {
    pub pid: i32,
    /// Walk only this module's roots.
    pub module: Option<String>,
    /// Leave out blocks at this depth or deeper.
    pub depth_limit: Option<u64>,
    /// The most that all pauses together may last.
    pub max_pause: Duration,
}

/// Pauses the program, walks its values and lets it go on.
///
/// After an error the caller must exit: if a read hangs, that is what resumes the program.
pub fn measure(request: &Request) -> Result<Heap> {
    let program = Program::inspect(request.pid)?;
    // Ctrl-Z would otherwise leave the program paused for as long as tally is.
    SigSet::from(Signal::SIGTSTP).thread_block()?;
    let mut paused = Duration::ZERO;
    let began = Instant::now();
    for attempts in 1.. {
        // Looking first costs the program nothing, while a wasted pause does.
        let is_collecting =
            |leader| memory::live_word(request.pid, leader).is_some_and(|it| it != 0);
        while program.stw_leader.is_some_and(is_collecting) && began.elapsed() < RETRY_FOR {
            thread::sleep(LOOK_AGAIN_AFTER);
        }
        let may_retry = paused < request.max_pause / 2 && began.elapsed() < RETRY_FOR;
        let allowed = request.max_pause.saturating_sub(paused);
        let (heap, pause) = attempt_within(&program, request, allowed, may_retry)?;
        paused += pause;
        if let Some(heap) = heap {
            return Ok(Heap { attempts, pause_ns: paused.as_nanos() as u64, ..heap });
        }
        thread::sleep(RETRY_AFTER);
    }
    unreachable!("the last attempt gives a result")
}

/// Makes the attempt on a thread of its own, since the program decides how long its pages take to
/// read. When the thread ends, the kernel also releases any of the program's that never stopped.
fn attempt_within(
    program: &Program,
    request: &Request,
    allowed: Duration,
    may_retry: bool,
) -> Result<(Option<Heap>, Duration)> {
    let (sender, receiver) = mpsc::channel();
    let (program, request) = (program.clone(), request.clone());
    let tracer = thread::spawn(move || {
        sender.send(attempt(&program, &request, allowed, may_retry)).ok();
    });
    let outcome = receiver.recv_timeout(allowed.saturating_add(GRACE));
    let outcome = outcome.context("the process's memory could not be read within --max-pause")?;
    tracer.join().ok();
    outcome
}

/// Returns no heap if the program was stopped inside a collection and `may_retry` is set.
fn attempt(
    program: &Program,
    request: &Request,
    allowed: Duration,
    may_retry: bool,
) -> Result<(Option<Heap>, Duration)> {
    let mut memory = Snapshot::reserve(request.pid)?;
    let began = Instant::now();
    let deadline = began + allowed.min(Duration::from_secs(u32::MAX.into()));
    let pause = Pause::begin(request.pid, deadline)?;
    memory.read_mappings()?;
    let heap = survey(&mut memory, program, request, deadline, may_retry);
    drop(pause);
    Ok((heap?, began.elapsed()))
}

fn survey(
    memory: &mut impl Memory,
    program: &Program,
    request: &Request,
    deadline: Instant,
    may_retry: bool,
) -> Result<Option<Heap>> {
    // Blocks move only while the world is stopped. Without the symbol that says so, a pointer to
    // a block that has moved is the sign.
    let is_collecting = program.stw_leader.map(|leader| memory.word(leader) != Some(0));
    if is_collecting == Some(true) && may_retry {
        return Ok(None);
    }
    let mut groups = roots::find(memory, program)?;
    if let Some(name) = &request.module {
        groups.retain(|group| group.name == name);
        if groups.is_empty() {
            bail!("the program has no module {name}; without --module, tally lists them all");
        }
    }
    let stop_at_invalid = is_collecting.is_none() && may_retry;
    let mut walk = Walk::new(memory, request.depth_limit, deadline, stop_at_invalid);
    let (mut modules, mut halt) = (Vec::new(), None);
    for group in groups {
        halt = group.roots.iter().try_for_each(|&root| walk.visit(root)).err();
        modules.push(Module { name: group.name, sizes: walk.take_sizes() });
        if halt.is_some() {
            break;
        }
    }
    let partial_reason = match halt {
        Some(Halt::Invalid) => return Ok(None),
        Some(Halt::Deadline) => Some("the walk did not finish within --max-pause"),
        Some(Halt::MemoryLimit) => {
            Some("the values are spread over far more than the resident set")
        }
        None if is_collecting == Some(true) => Some("every pause fell inside a collection"),
        None if walk.invalid_pointers > 0 => Some("some pointers lead to no valid block"),
        None => None,
    };
    Ok(Some(Heap {
        pid: request.pid,
        module: request.module.clone(),
        partial: partial_reason.is_some(),
        partial_reason: partial_reason.map(Into::into),
        depth_limit_reached: walk.depth_limit_reached,
        ..Heap::of(modules)
    }))
}
