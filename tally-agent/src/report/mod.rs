//! Answers for people: folds over rows, and their views.

pub mod fold;
pub mod histogram;
pub mod ocaml;
mod recording;
mod selection;
mod summary;
pub mod text;
pub mod top;
pub mod trace;
pub mod units;
pub mod view;

pub use recording::{Recording, is_recording};
pub use selection::Selection;
pub use summary::Summary;
pub use text::printable;
