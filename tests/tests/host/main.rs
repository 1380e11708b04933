//! Tests that never run in a guest: commands that need no root, and those with outside tools.

mod taskstats;
mod usage;
