//! Runs a user's command under the agent, as transparently as `time` does.

mod account;
mod signals;
mod survivors;

pub use account::Account;
pub use signals::Signals;
pub use survivors::Survivors;
