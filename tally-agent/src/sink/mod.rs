//! A queue of lines and the thread that writes them, so that no reader or disk can block the agent.

mod destination;
mod inherited;
mod lines;
mod log_file;
mod path;
mod queue;
mod writer;

pub use destination::Destination;
pub use inherited::inherited;
pub use lines::Lines;
pub use log_file::{LogFile, Rotation};
pub use queue::{BATCH_BYTES, Queue, Status};
