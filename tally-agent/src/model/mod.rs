//! What the facts mean. Nothing here does I/O or reads a clock, so tests can replay any order.
//!
//! Counters and outcomes come from the probes alone. /proc adds sizes and smaps, and the program of
//! a process whose exec the probes did not see.

pub mod argv;
pub mod cgroup;
mod counters;
mod footprint;
mod names;
mod reading;
mod sampling;
mod sites;
mod table;
#[cfg(test)]
mod tests;

pub use counters::Measured;
pub use names::Names;
pub use reading::{FoundImage, Purpose, Reading, Request};
pub use table::{FaultPolicy, Table};
