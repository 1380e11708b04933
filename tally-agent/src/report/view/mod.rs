//! Folds, written out for people and programs.

pub mod comparison;
pub mod fields;
pub mod grid;
pub mod list;
pub mod page;
pub mod perfetto;
pub mod table;
pub mod tree;

/// Who reads an answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Data(fields::Syntax),
}
