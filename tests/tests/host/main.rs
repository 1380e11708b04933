//! Tests that never run in a guest: commands that need no root, and those with outside tools.

mod major_faults;
mod ocaml;
mod parallel_build;
mod report;
mod service;
mod snapshot;
mod taskstats;
mod unprivileged;
mod usage;
