//! Exact process accounting for Linux.
//!
//! Data flows one way: probes → [`source`] → model → encode → sink.

pub mod cli;
pub mod doctor;
pub mod encode;
pub mod event;
pub mod filter;
pub mod launch;
pub mod model;
pub mod output;
pub mod pipeline;
pub mod probe;
pub mod report;
pub mod service;
pub mod sink;
pub mod source;
