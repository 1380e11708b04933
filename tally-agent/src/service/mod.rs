//! What a long-running agent owes its host: few privileges, signs of life, and metrics.

pub mod http;
pub mod privileges;
pub mod systemd;
