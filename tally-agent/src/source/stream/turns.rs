//! A lock that threads get in the order of their tickets.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

/// Longer than a usual turn. Threads that sleep between such short turns end up sharing one CPU.
const STAY_AWAKE: Duration = Duration::from_micros(500);

pub struct Turns<T> {
    value: Mutex<T>,
    /// The ticket whose turn it is. It changes only while `value` is locked.
    current: AtomicU64,
    passed: Condvar,
}

impl<T> Turns<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), current: AtomicU64::new(0), passed: Condvar::new() }
    }

    /// Runs `work` once every lower ticket, from 0 on, has had its turn.
    pub fn take<R>(&self, ticket: u64, work: impl FnOnce(&mut T) -> R) -> R {
        let (current, began) = (|| self.current.load(Ordering::Relaxed), Instant::now());
        while current() + 1 == ticket && began.elapsed() < STAY_AWAKE {
            std::hint::spin_loop();
        }
        let mut value =
            self.passed.wait_while(self.value.lock().unwrap(), |_| current() < ticket).unwrap();
        let result = work(&mut value);
        self.current.store(ticket + 1, Ordering::Relaxed);
        drop(value);
        self.passed.notify_all();
        result
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner().unwrap()
    }
}
