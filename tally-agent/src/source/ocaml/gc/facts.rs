//! Follows the state of an OCaml runtime through its events, and says what they amount to.

use std::ops::Range;

use crate::source::ocaml::ring::{Counter, Entry, Event, Lifecycle, Numbering, Phase};

const WORD_BYTES: u64 = 8;

/// Something that one domain did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    /// A span of collector work that was inside no other.
    Pause {
        start_ns: u64,
        duration_ns: u64,
    },
    MinorCollection {
        allocated_bytes: u64,
    },
    Promotion {
        bytes: u64,
    },
    MajorCycle,
    /// It logged something that adds to no figure.
    Presence,
    Lost {
        words: u64,
    },
    /// An unknown number of events were never logged, or cannot be read.
    Gap,
}

/// What the events so far say of a program.
#[derive(Default)]
pub struct Runtime {
    domains: Vec<Domain>,
    /// Unknown until the first minor collection.
    pub numbering: Option<Numbering>,
    /// The pid that the program saw as its own, unless that event was lost.
    pub pid: Option<i64>,
    /// The program turned the ring on itself, so it may have collected before.
    pub began_late: bool,
    /// The runtime has shut down.
    pub has_stopped: bool,
}

#[derive(Default)]
struct Domain {
    /// From the first event read to the last.
    logged_ns: Option<Range<u64>>,
    /// The part of that time when no domain had this slot.
    vacant_ns: u64,
    has_terminated: bool,
    pause: Option<OpenPause>,
    previous: Previous,
    heap: Option<HeapShare>,
}

/// The events that give a meaning to the next end of a phase.
#[derive(Default, PartialEq)]
enum Previous {
    RingStart,
    MinorAllocation,
    #[default]
    Other,
}

/// Only the outermost phase is paired, since some runtimes never end an inner one.
struct OpenPause {
    phase: Phase,
    start_ns: u64,
    recursions: u32,
}

/// A domain's part of the major heap, which it logs in each cycle.
struct HeapShare {
    /// From the start of the cycle's pause until this was logged.
    cycle_ns: Range<u64>,
    words: u64,
    live_words: u64,
}

impl Runtime {
    #[inline(always)]
    pub fn interpret(&mut self, index: usize, entry: &Entry, mut note: impl FnMut(Fact)) {
        if index >= self.domains.len() {
            self.domains.resize_with(index + 1, Domain::default);
        }
        let domain = &mut self.domains[index];
        let (time_ns, event) = match *entry {
            Entry::Event { time_ns, event } => (time_ns, event),
            Entry::Lost { words } => {
                (domain.pause, domain.previous) = (None, Previous::Other);
                return note(Fact::Lost { words });
            }
        };
        domain.advance_to(time_ns);
        match event {
            Event::Begin(phase) => domain.begin(phase, time_ns),
            Event::End(phase) => {
                match std::mem::take(&mut domain.previous) {
                    // A program starts its ring from inside a stop of the world.
                    Previous::RingStart => self.began_late = true,
                    Previous::MinorAllocation if self.numbering.is_none() => {
                        self.numbering = Numbering::with_minor(phase);
                    }
                    _ => {}
                }
                if self.numbering.map(Numbering::major_cycle) == Some(phase) {
                    note(Fact::MajorCycle);
                }
                domain.end(phase, time_ns).into_iter().for_each(note);
            }
            Event::Counter(counter, value) => {
                domain.count(counter, value, time_ns).into_iter().for_each(note);
            }
            Event::Lifecycle(step, pid) => note(self.live_through(index, step, pid)),
            Event::Alloc(_) | Event::User(..) | Event::Unknown => note(Fact::Presence),
        }
    }

    fn live_through(&mut self, index: usize, step: Lifecycle, pid: Option<i64>) -> Fact {
        match step {
            Lifecycle::RING_START => {
                let follows_exec = self.pid.is_some() || self.numbering.is_some();
                for domain in &mut self.domains {
                    (domain.pause, domain.heap, domain.has_terminated) = (None, None, true);
                }
                let main = &mut self.domains[index];
                (main.previous, main.has_terminated) = (Previous::RingStart, false);
                (self.pid, self.numbering, self.has_stopped) = (pid, None, false);
                if follows_exec {
                    return Fact::Gap;
                }
            }
            Lifecycle::RING_RESUME => {
                self.domains.iter_mut().for_each(|domain| domain.pause = None);
                return Fact::Gap;
            }
            Lifecycle::RING_STOP => self.has_stopped = true,
            Lifecycle::FORK_CHILD => self.began_late = false,
            Lifecycle::DOMAIN_TERMINATE => self.domains[index].has_terminated = true,
            _ => {}
        }
        Fact::Presence
    }

    /// The times of the earliest and the latest event read.
    pub fn logged_ns(&self) -> Option<Range<u64>> {
        let spans = self.domains.iter().filter_map(|domain| domain.logged_ns.clone());
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// How long a domain is known to have existed, if the program ran until `end_ns`.
    pub fn lifetime_ns(&self, index: usize, end_ns: u64) -> Option<u64> {
        let domain = self.domains.get(index)?;
        let logged = domain.logged_ns.as_ref()?;
        let end_ns = if domain.has_terminated { logged.end } else { logged.end.max(end_ns) };
        Some((end_ns - logged.start).saturating_sub(domain.vacant_ns))
    }

    /// The size of the major heap and of its live blocks in the last cycle: one domain's, or all.
    pub fn heap_bytes(&self, only: Option<usize>) -> Option<(u64, u64)> {
        let shares = self.domains.iter().map(|domain| domain.heap.as_ref()).enumerate();
        let shares = shares.filter_map(|(index, share)| Some((index, share?)));
        // A domain that had ended by then has left its part to the others.
        let last_cycle_ns = shares.clone().map(|(_, share)| share.cycle_ns.start).max()?;
        let (words, live_words) = shares
            .filter(|(index, _)| only.is_none_or(|only| only == *index))
            .filter(|(_, share)| share.cycle_ns.end >= last_cycle_ns)
            .map(|(_, share)| (share.words, share.live_words))
            .reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)))?;
        Some((words.saturating_mul(WORD_BYTES), live_words.saturating_mul(WORD_BYTES)))
    }
}

impl Domain {
    #[inline]
    fn advance_to(&mut self, time_ns: u64) {
        let logged = self.logged_ns.get_or_insert(time_ns..time_ns);
        if std::mem::take(&mut self.has_terminated) {
            self.vacant_ns += time_ns.saturating_sub(logged.end);
        }
        logged.end = logged.end.max(time_ns);
    }

    #[inline]
    fn begin(&mut self, phase: Phase, start_ns: u64) {
        self.previous = Previous::Other;
        match &mut self.pause {
            Some(open) => {
                open.recursions = open.recursions.wrapping_add((open.phase == phase).into())
            }
            None if phase.can_begin_pause() => {
                self.pause = Some(OpenPause { phase, start_ns, recursions: 0 });
            }
            None => {}
        }
    }

    #[inline]
    fn end(&mut self, phase: Phase, end_ns: u64) -> Option<Fact> {
        let open = self.pause.as_mut().filter(|open| open.phase == phase)?;
        if open.recursions > 0 {
            open.recursions -= 1;
            return None;
        }
        let start_ns = self.pause.take()?.start_ns;
        Some(Fact::Pause { start_ns, duration_ns: end_ns.checked_sub(start_ns)? })
    }

    #[inline]
    fn count(&mut self, counter: Counter, value: u64, time_ns: u64) -> Option<Fact> {
        match (counter, &mut self.heap) {
            (Counter::MINOR_PROMOTED_BYTES, _) => return Some(Fact::Promotion { bytes: value }),
            (Counter::MINOR_ALLOCATED_BYTES, _) => {
                self.previous = Previous::MinorAllocation;
                return Some(Fact::MinorCollection { allocated_bytes: value });
            }
            (Counter::POOL_WORDS, heap) => {
                let start_ns = self.pause.as_ref().map_or(0, |open| open.start_ns);
                *heap =
                    Some(HeapShare { cycle_ns: start_ns..time_ns, words: value, live_words: 0 });
            }
            (Counter::POOL_LIVE_WORDS, Some(heap)) => heap.live_words = value,
            (Counter::LARGE_WORDS, Some(heap)) => {
                heap.words = heap.words.saturating_add(value);
                heap.live_words = heap.live_words.saturating_add(value);
            }
            _ => {}
        }
        None
    }
}
