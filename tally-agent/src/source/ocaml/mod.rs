//! OCaml 5 programs, seen from outside: what their collector logs, and what their heap holds.

pub mod gc;
pub mod heap;
pub mod locate;
pub mod ring;
pub mod scratch;
pub mod watch;
