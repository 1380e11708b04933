//! Tests of the real probes. They need root, and no programs but `tally`, `workload` and those
//! that busybox provides, so that the same binary also runs in QEMU guests.

mod cgroups;
mod counters;
mod doctor;
mod exactness;
mod faults;
mod harness;
mod lifetime;
mod names;
mod output;
mod overload;
mod parents;
mod run;
mod safety;
mod samples;
