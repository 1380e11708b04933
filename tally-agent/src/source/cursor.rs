//! A cursor over a set of rings, in the manner of OCaml's `Runtime_events`.

/// The most events that one ring delivers before the next ring gets its turn.
const TURN: usize = 256;

/// One producer's queue of events: a CPU's ring, or an OCaml domain's.
pub trait Ring {
    /// What the ring holds. It may borrow from the ring.
    type Event<'a>;
    /// Why the ring cannot be read any further.
    type Error;

    /// Passes up to `max` events, oldest first, to `deliver`.
    fn read(
        &mut self,
        max: usize,
        deliver: impl FnMut(Self::Event<'_>),
    ) -> Result<Progress, Self::Error>;

    /// Tells the producer to stop or restart, where a reader can do that.
    fn set_paused(&mut self, _paused: bool) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// What one [`Ring::read`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Events delivered. Fewer than asked for means that the ring is empty.
    pub delivered: usize,
    /// What was lost since the last read, in the ring's own unit.
    pub lost: u64,
}

/// Receives what a [`Cursor`] reads. `ring` is the ring's position in the cursor's set.
pub trait Callbacks<R: Ring> {
    fn event(&mut self, ring: usize, event: R::Event<'_>);
    fn lost(&mut self, ring: usize, amount: u64);
}

/// Reads a set of rings in turns, so that no busy ring starves another.
pub struct Cursor<R> {
    rings: Vec<R>,
    next: usize,
    paused: bool,
}

impl<R: Ring> Cursor<R> {
    pub fn new(rings: impl IntoIterator<Item = R>) -> Self {
        Self { rings: rings.into_iter().collect(), next: 0, paused: false }
    }

    /// The set of rings, which may change between reads.
    pub fn rings_mut(&mut self) -> &mut Vec<R> {
        &mut self.rings
    }

    /// Delivers events until every ring has been found empty or `max` is reached, and returns how
    /// many it delivered. The next call starts with the ring after the last one read.
    pub fn read_poll(
        &mut self,
        callbacks: &mut impl Callbacks<R>,
        max: Option<usize>,
    ) -> Result<usize, R::Error> {
        let max = if self.paused { 0 } else { max.unwrap_or(usize::MAX) };
        let (mut delivered, mut emptied_in_a_row) = (0, 0);
        while delivered < max && emptied_in_a_row < self.rings.len() {
            let ring = self.next % self.rings.len();
            self.next = ring + 1;
            let turn = TURN.min(max - delivered);
            let progress = self.rings[ring].read(
                turn,
                #[inline(always)]
                |event| callbacks.event(ring, event),
            )?;
            if progress.lost > 0 {
                callbacks.lost(ring, progress.lost);
            }
            delivered += progress.delivered;
            emptied_in_a_row = if progress.delivered < turn { emptied_in_a_row + 1 } else { 0 };
        }
        Ok(delivered)
    }

    pub fn rings(&self) -> &[R] {
        &self.rings
    }

    /// Stops collection. Events already in the rings stay there until [`Self::resume`].
    pub fn pause(&mut self) -> Result<(), R::Error> {
        self.set_paused(true)
    }

    pub fn resume(&mut self) -> Result<(), R::Error> {
        self.set_paused(false)
    }

    fn set_paused(&mut self, paused: bool) -> Result<(), R::Error> {
        self.paused = paused;
        self.rings.iter_mut().try_for_each(|ring| ring.set_paused(paused))
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::ops::Range;

    use super::*;

    struct Numbers {
        left: Range<u64>,
        lost: u64,
    }

    impl Ring for Numbers {
        type Event<'a> = u64;
        type Error = Infallible;

        fn read(&mut self, max: usize, deliver: impl FnMut(u64)) -> Result<Progress, Infallible> {
            let delivered = self.left.by_ref().take(max).map(deliver).count();
            Ok(Progress { delivered, lost: std::mem::take(&mut self.lost) })
        }
    }

    #[derive(Default)]
    struct Seen {
        events: Vec<(usize, u64)>,
        losses: Vec<(usize, u64)>,
    }

    impl Callbacks<Numbers> for Seen {
        fn event(&mut self, ring: usize, event: u64) {
            self.events.push((ring, event));
        }

        fn lost(&mut self, ring: usize, amount: u64) {
            self.losses.push((ring, amount));
        }
    }

    fn cursor(rings: &[(u64, u64)]) -> Cursor<Numbers> {
        Cursor::new(rings.iter().map(|&(length, lost)| Numbers { left: 0..length, lost }))
    }

    #[test]
    fn delivers_everything_in_order_and_names_the_ring_that_lost() {
        let (mut cursor, mut seen) = (cursor(&[(1000, 0), (0, 7), (3, 0)]), Seen::default());
        assert_eq!(cursor.read_poll(&mut seen, None), Ok(1003));
        let first_ring = seen.events.iter().filter(|event| event.0 == 0).map(|event| event.1);
        assert!(first_ring.eq(0..1000));
        assert_eq!(seen.losses, [(1, 7)]);
    }

    #[test]
    fn an_endless_ring_starves_no_other_even_one_event_at_a_time() {
        let (mut cursor, mut seen) = (cursor(&[(u64::MAX, 0), (2, 0)]), Seen::default());
        for _ in 0..4 {
            assert_eq!(cursor.read_poll(&mut seen, Some(1)), Ok(1));
        }
        assert_eq!(seen.events, [(0, 0), (1, 0), (0, 1), (1, 1)]);
    }

    #[test]
    fn a_paused_cursor_keeps_its_place() {
        let (mut cursor, mut seen) = (cursor(&[(5, 0)]), Seen::default());
        cursor.pause().unwrap();
        assert_eq!(cursor.read_poll(&mut seen, None), Ok(0));
        cursor.resume().unwrap();
        assert_eq!(cursor.read_poll(&mut seen, None), Ok(5));
    }
}
