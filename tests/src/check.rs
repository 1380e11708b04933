//! Waiting and comparing.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test waits it out, so it suits a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "timed out waiting until {what}");
}

pub(crate) fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > DEADLINE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// Asserts that `actual` is within `percent` of `expected`.
#[track_caller]
pub fn assert_close(what: &str, actual: u64, expected: u64, percent: f64) {
    let off = 100.0 * actual.abs_diff(expected) as f64 / expected.max(1) as f64;
    assert!(off <= percent, "{what}: {actual} is {off:.3}% from {expected}; allowed: {percent}%");
    println!("{what}: {actual} is {off:.3}% from {expected}");
}

/// While this is held, no other test that holds it runs. Heavy loads take it, and so do tests that
/// a heavy load would upset.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Asserts a promise of promptness. Other work on the machine can delay any one attempt, but
/// cannot make a slow agent fast, so one attempt that holds is enough.
#[track_caller]
pub fn assert_promptly(mut attempt: impl FnMut() -> Result<(), String>) {
    let mut misses = Vec::new();
    while let Err(miss) = attempt() {
        misses.push(miss);
        assert!(misses.len() < 5, "every attempt missed: {misses:#?}");
    }
}
