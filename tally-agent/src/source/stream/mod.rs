//! Recorded streams, read back as rows.
//!
//! [`decode`] gives a file's text, and [`read`] cuts that into blocks of lines and parses them.

mod blocks;
mod decode;
mod field;
mod flaw;
mod follow;
mod live;
mod parser;
mod reader;
mod row;
mod scanner;
mod turns;

pub use decode::decode;
pub use field::{Label, Number};
pub use flaw::Flaw;
pub use follow::Follow;
pub use parser::Parser;
pub use reader::{Damage, read};
pub use row::{Argv, Kind, Row};
