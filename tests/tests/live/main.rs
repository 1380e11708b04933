//! Tests of the real probes. They need root, and no programs but `tally`, `workload` and those
//! that busybox provides, so that the same binary also runs in QEMU guests.

mod harness;
