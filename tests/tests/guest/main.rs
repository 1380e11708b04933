//! Tests that change or watch the whole machine. They run one at a time, and only in the guests of
//! `cargo xtask vm`.

mod cgroup_v1;
mod clock;
mod delays;
mod fields;
mod host_wide;
mod hotplug;
mod machine;
mod many_cpus;
mod outcomes;
mod swap;
mod taskstats;
