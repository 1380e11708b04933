//! What is kept of a stream of rows. Nothing here does I/O or reads a clock.

mod groups;
mod key;
mod losses;
mod totals;

pub use groups::{Group, Groups, Name};
pub use key::{Key, Order};
pub use losses::Losses;
pub use totals::Totals;
