//! Where facts come from.

pub mod cursor;
