//! Drives the real `tally` binary with real processes.
//!
//! A test makes a [`Cgroup`], points an [`Agent`] at it, runs a [`workload`] inside, and compares
//! the [`Stream`] with what the kernel says. Helpers panic on failure, and clean up when dropped.
//!
//! `tests/live` needs root, `tally`, `workload` and a shell's usual commands, and also runs in
//! QEMU guests. `tests/host` holds what needs no root, and what needs other tools.

mod agent;
mod cgroup;
mod check;
mod file_agent;
mod guard;
mod machine;
mod programs;
mod stream;
mod usage;

pub use agent::Agent;
pub use cgroup::Cgroup;
pub use check::{DEADLINE, assert_close, assert_promptly, turn, wait_until};
pub use file_agent::{FileAgent, watch};
pub use guard::Guard;
pub use machine::{
    KIB, MIB, MILLISECOND, allowed_cpus, in_guest, pin_to, root_or_skip, scaled, skip,
};
pub use programs::{
    NOBODY, install_program, public_directory, shell, tally, tally_as_nobody, tally_path, workload,
    workload_path,
};
pub use stream::{Record, Stream, json_lines};
pub use usage::Usage;
