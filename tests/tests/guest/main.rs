//! Tests that change or watch the whole machine. They run one at a time, and only in the guests of
//! `cargo xtask vm`.
