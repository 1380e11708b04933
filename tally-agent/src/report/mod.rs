//! Answers for people: folds over rows, and their views.

pub mod fold;
pub mod histogram;
pub mod ocaml;
mod summary;
pub mod text;
pub mod trace;
pub mod units;
pub mod view;

pub use summary::Summary;
pub use text::printable;
