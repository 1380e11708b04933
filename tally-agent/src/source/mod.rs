//! Where facts come from.

pub mod cursor;
pub mod proc;
pub mod stream;
pub mod taskstats;
pub mod users;
