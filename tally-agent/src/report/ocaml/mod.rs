//! What `tally gc` and `tally heap` print.

pub mod events;
pub mod gc;
pub mod heap;
pub mod timeline;
pub mod totals;
