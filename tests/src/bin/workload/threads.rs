//! Processes whose threads end in awkward orders.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Barrier;
use std::thread;

use nix::sys::prctl;
use serde_json::json;
use tally_tests::{Usage, wait_until};

use crate::basics::{burn, exit_now, fork, ready};
use crate::memory::{PAGE, Region};

/// Ends the calling thread alone, as `pthread_exit` does, without unwinding Rust frames.
fn exit_thread() -> ! {
    // SAFETY: the thread's stack stays mapped, so what other threads borrow from it stays valid.
    unsafe { libc::syscall(libc::SYS_exit, 0) };
    unreachable!()
}

pub fn leader_exits_first(milliseconds: u64) {
    thread::spawn(move || {
        prctl::set_name(c"worker").unwrap();
        wait_until("the leader is a zombie", || {
            std::fs::read_to_string("/proc/self/status").unwrap().contains("zombie")
        });
        ready(json!({}));
        burn(milliseconds);
        exit_now(7)
    });
    exit_thread()
}

pub fn thread_execs(milliseconds: u64) {
    burn(milliseconds);
    ready(json!({}));
    let exec = thread::spawn(|| Command::new("sh").args(["-c", "exit 5"]).exec());
    panic!("{:?}", exec.join());
}

/// Half the processes end thread by thread, and half by racing calls of `exit_group`.
pub fn barrier_exits(processes: u64) {
    const WORKERS: usize = 16;
    for index in 0..processes {
        let child = fork(|| {
            let barrier = Barrier::new(WORKERS + 1);
            let work = || {
                let _own_faults = Region::filled(2 * PAGE);
                barrier.wait();
                if index % 2 == 0 { exit_thread() } else { exit_now(0) }
            };
            thread::scope(|scope| {
                (0..WORKERS).for_each(|_| _ = scope.spawn(work));
                work()
            })
        });
        println!("{}", Usage::reap(child).to_json());
    }
}

/// Reports how many threads the process has once io_uring has started a poller and a worker.
pub fn io_uring() {
    const SETUP_SQPOLL: u32 = 2;
    const SQE_ASYNC: u8 = 16;
    const SQES_OFFSET: i64 = 0x1000_0000;
    // `io_uring_params` is 30 words: the flags are word 2, and the queue tail's offset word 11.
    let setup = |flags| {
        let mut params = [0u32; 30];
        params[2] = flags;
        // SAFETY: `params` is as large as the kernel's struct.
        let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 1, params.as_mut_ptr()) };
        assert!(ring >= 0, "io_uring_setup: {}", std::io::Error::last_os_error());
        (ring as i32, params[11] as usize)
    };
    setup(SETUP_SQPOLL);
    let (ring, tail) = setup(0);
    // SAFETY: both stores fall in the first page of their mapping. A zeroed entry is a no-op.
    unsafe {
        let map = |offset| {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let page =
                libc::mmap(std::ptr::null_mut(), PAGE, access, libc::MAP_SHARED, ring, offset);
            assert_ne!(page, libc::MAP_FAILED);
            page.cast::<u8>()
        };
        map(SQES_OFFSET).add(1).write_volatile(SQE_ASYNC);
        map(0).add(tail).cast::<u32>().write_volatile(1);
        assert_eq!(libc::syscall(libc::SYS_io_uring_enter, ring, 1, 1, 1, 0, 0), 1);
    }
    println!("{}", json!({ "threads": std::fs::read_dir("/proc/self/task").unwrap().count() }));
}
