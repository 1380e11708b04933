//! Drives the real `tally` binary with real processes.
