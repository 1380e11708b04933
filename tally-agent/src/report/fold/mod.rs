//! What is kept of a stream of rows. Nothing here does I/O or reads a clock.

mod cadence;
mod groups;
mod key;
mod list;
mod losses;
mod processes;
mod runs;
mod timeline;
mod totals;
mod tree;
mod window;

pub use groups::{Group, Groups, Name};
pub use key::{Key, Order};
pub use list::List;
pub use losses::Losses;
pub use processes::{Detail, Details, Process, Processes};
pub use runs::{Runs, widened};
pub use timeline::{Bar, Timeline};
pub use totals::Totals;
pub use tree::{Node, Tree};
pub use window::{Activity, Failure, Keys, Snapshot, Window};
