//! Exact process accounting for Linux.
//!
//! Data flows one way: probes → [`source`] → model → encode → sink.

pub mod cli;
pub mod event;
pub mod model;
pub mod report;
pub mod source;
