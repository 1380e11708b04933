//! What the facts mean. Nothing here does I/O or reads a clock.

pub mod argv;
pub mod cgroup;
