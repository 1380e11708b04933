//! The contract between the probes and the agent.
#![no_std]
