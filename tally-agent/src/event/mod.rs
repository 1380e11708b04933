//! The public records. Their names and types are the wire format, and their comments its schema.
//!
//! A value that was not measured is `None` and absent from the JSON; a flag appears only when true.

mod agent;
mod counters;
mod identity;
mod memory;
mod ocaml;
mod process;
mod time;

pub use agent::{Loss, Rollup, Start, Stop};
pub use counters::{Counters, Delays};
pub use identity::{Identity, Placement};
pub use memory::{Access, Fault, FaultSite, Smaps};
pub use ocaml::{Gc, GcInterval};
pub use process::{Exit, Outcome, Sample};
pub use time::Timestamp;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of the record format, as given in `start`.
pub const SCHEMA: u32 = 1;

/// Immutable text that is cheap to clone.
pub type Text = smol_str::SmolStr;

/// Something that happened, and when. The output adds `host`, `run_id` and `seq`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    /// When it happened, by the wall clock.
    pub time: Timestamp,
    #[serde(flatten)]
    pub body: Body,
}

/// What a record says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    Start(Start),
    Exit(Exit),
    Sample(Sample),
    Fault(Fault),
    Gc(GcInterval),
    Rollup(Rollup),
    Loss(Loss),
    Stop(Stop),
}

impl Record {
    /// A record of something that is happening now.
    pub fn now(body: Body) -> Self {
        Self { time: Timestamp::now(), body }
    }
}

/// Where a pipeline's records go: an output, a summary, a live view.
pub trait Consumer {
    /// Takes one record. It must not block, since the rings wait meanwhile.
    fn accept(&mut self, record: &Record);

    /// Called after each batch, and a few times a second when idle. An error ends the pipeline.
    fn flush(&mut self) -> anyhow::Result<()>;
}

/// Declares a record part whose optional fields and flags are left out when they say nothing.
macro_rules! sparse {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        sparse!(@munch [$(#[$meta])*] $name [] $($fields)*);
    };
    (@munch [$($meta:tt)*] $name:ident [$($done:tt)*]) => {
        $($meta)*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name { $($done)* }
    };
    (@munch $meta:tt $name:ident [$($done:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: Option<$type:ty>, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,] $($rest)*);
    };
    (@munch $meta:tt $name:ident [$($done:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: bool, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])*
            #[serde(default, skip_serializing_if = "std::ops::Not::not")]
            pub $field: bool,] $($rest)*);
    };
    (@munch $meta:tt $name:ident [$($done:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: $type:ty, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])* pub $field: $type,] $($rest)*);
    };
}
use sparse;
