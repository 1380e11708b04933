//! Exact process accounting for Linux.
//!
//! Data flows one way: probes → [`source`] → model → encode → sink.

pub mod cli;
pub mod encode;
pub mod event;
pub mod filter;
pub mod model;
pub mod report;
pub mod source;
