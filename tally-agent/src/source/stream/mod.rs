//! Recorded streams, read back as rows.

mod field;
mod row;

pub use field::{Label, Number};
pub use row::{Argv, Kind, Row};
