//! What the probes send: the lifecycle ring, the per-CPU fault rings, the census and their losses.

mod census;
mod faults;
mod lifecycle;
mod message;
mod shared;

pub use census::Census;
pub use faults::FaultRing;
pub use lifecycle::Lifecycle;
pub use message::{ImageText, Message, RawPath};
pub use shared::SharedState;
