//! Behaviours that load the scheduler.

use std::io::{self, Read, Write};

use serde_json::json;
use tally_tests::{Usage, allowed_cpus, pin_to};

use crate::basics::{fork, ready, timed};

pub fn thread_churn(threads: u64) {
    timed(|| (0..threads).for_each(|_| std::thread::spawn(|| ()).join().unwrap()));
}

pub fn thread_crowd(threads: usize) {
    let all_alive = std::sync::Barrier::new(threads);
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(|| all_alive.wait())));
}

/// Each round is two context switches.
pub fn ping_pong(rounds: u64) -> io::Result<()> {
    pin_to(allowed_cpus()[0]);
    let (mut ping_out, mut ping_in) = io::pipe()?;
    let (mut pong_out, mut pong_in) = io::pipe()?;
    let echo = fork(move || {
        for _ in 0..rounds {
            ping_out.read_exact(&mut [0]).and_then(|()| pong_in.write_all(&[0])).unwrap();
        }
    });
    timed(|| {
        for _ in 0..rounds {
            ping_in.write_all(&[0]).and_then(|()| pong_out.read_exact(&mut [0])).unwrap();
        }
    });
    Usage::reap(echo);
    Ok(())
}

/// The children end when this process goes on, or dies.
pub fn sleepers(count: u64) {
    let (mut alarm, keeper) = io::pipe().expect("make a pipe");
    let mut keeper = Some(keeper);
    let mut sleep = || {
        keeper = None;
        let _ = alarm.read(&mut [0]);
    };
    let children: Vec<u32> = (0..count).map(|_| fork(&mut sleep)).collect();
    ready(json!({ "processes": count }));
    drop(keeper);
    children.into_iter().for_each(|child| _ = Usage::reap(child));
}
