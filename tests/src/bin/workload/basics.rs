//! The steps that behaviours are made of.

use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use nix::unistd::ForkResult;
use serde_json::{Value, json};

/// Runs `child` in a forked process, and gives its pid. If other threads exist, `child` must take
/// no lock that they might hold; glibc makes its allocator safe across a fork.
pub fn fork(child: impl FnOnce()) -> u32 {
    // SAFETY: callers keep to the rule above, and the child never returns.
    match unsafe { nix::unistd::fork() }.expect("fork") {
        ForkResult::Parent { child } => child.as_raw() as u32,
        ForkResult::Child => {
            child();
            exit_now(0)
        }
    }
}

/// Ends the process without running any clean-up.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Spins until the calling thread has used this much more CPU time.
pub fn burn(milliseconds: u64) {
    let used = || Duration::from(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap());
    let goal = used() + Duration::from_millis(milliseconds);
    while used() < goal {
        (0..20_000).for_each(|step| _ = std::hint::black_box(step));
    }
}

/// Prints `report`, then waits for a line of stdin or its end.
pub fn ready(report: Value) {
    println!("{report}");
    std::io::stdin().read_line(&mut String::new()).expect("read stdin");
}

/// Runs `work`, and prints how long it took.
pub fn timed(work: impl FnOnce()) {
    let began = Instant::now();
    work();
    println!("{}", json!({ "elapsed_ns": began.elapsed().as_nanos() as u64 }));
}
