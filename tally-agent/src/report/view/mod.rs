//! Folds, written out for people and programs.

pub mod grid;
pub mod table;
