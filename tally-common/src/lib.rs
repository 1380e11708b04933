//! The contract between the probes and the agent. Both are built from one commit, so nothing here
//! is stable or public.
#![no_std]

pub mod control;
pub mod layout;
pub mod message;
