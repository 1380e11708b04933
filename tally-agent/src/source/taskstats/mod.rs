//! The kernel's `struct taskstats`, from dumps and from netlink.
//!
//! ```
//! use tally::source::taskstats::Reader;
//!
//! let mut dump = [0; 432];
//! dump[..2].copy_from_slice(&14u16.to_ne_bytes());
//! let mut reader = Reader::new(&dump[..], None);
//! while let Some(record) = reader.next_record()? {
//!     assert_eq!(record.number("ac_pid"), Some(0));
//!     assert_eq!(record.raw().len(), 432);
//! }
//! # anyhow::Ok(())
//! ```

mod exits;
mod fields;
mod json;
mod layout;
mod listener;
mod reader;
mod record;
#[cfg(test)]
mod tests;
mod thread;

pub use exits::Exits;
pub use json::JsonWriter;
pub use layout::{Field, Kind, Layout};
pub use listener::Listener;
pub use reader::Reader;
pub use record::Record;
