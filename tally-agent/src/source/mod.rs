//! Where facts come from.

pub mod clock;
pub mod cursor;
pub mod kernel;
pub mod ocaml;
pub mod proc;
pub mod sampler;
pub mod stream;
pub mod taskstats;
pub mod users;
