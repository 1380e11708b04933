//! The public records. Their names and types are the wire format, and their comments its schema.
//!
//! A value that was not measured is `None` and absent from the JSON; a flag appears only when true.

mod agent;
mod counters;
mod identity;
pub mod json;
mod memory;
mod ocaml;
mod process;
mod time;

pub use agent::{Loss, Rollup, Start, Stop};
pub(crate) use counters::add;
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

impl Body {
    /// The record's `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Start(_) => "start",
            Self::Exit(_) => "exit",
            Self::Sample(_) => "sample",
            Self::Fault(_) => "fault",
            Self::Gc(_) => "gc",
            Self::Rollup(_) => "rollup",
            Self::Loss(_) => "loss",
            Self::Stop(_) => "stop",
        }
    }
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

    /// Hears that a process has forked or run exec, which no record says until it is sampled.
    fn notice(&mut self, _pid: u32) {}

    /// Called after each batch, and a few times a second when idle. An error ends the pipeline.
    fn flush(&mut self) -> anyhow::Result<()>;
}

/// Declares a record part whose optional fields and flags are left out when they say nothing.
macro_rules! sparse {
    ($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        sparse!(@munch [$(#[$meta])*] $name [] [] $($fields)*);
    };
    (@munch [$($meta:tt)*] $name:ident [$($done:tt)*] [$($kind:ident $field:ident)*]) => {
        $($meta)*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name { $($done)* }

        impl $crate::event::json::Fields for $name {
            fn write_fields(
                &self,
                json: &mut $crate::event::json::Json,
                wanted: impl Fn(&str) -> bool + Copy,
            ) {
                $(if wanted(stringify!($field)) {
                    let _key = concat!('"', stringify!($field), "\":");
                    sparse!(@write $kind json wanted _key self.$field);
                })*
            }
        }

        impl $crate::event::json::Value for $name {
            fn write(&self, json: &mut $crate::event::json::Json) {
                json.raw("{");
                $crate::event::json::Fields::write_fields(self, json, |_| true);
                json.close(b'}');
            }
        }
    };
    (@munch $meta:tt $name:ident [$($done:tt)*] [$($kinds:tt)*]
        #[serde(flatten)] pub $field:ident: $type:ty, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* #[serde(flatten)] pub $field: $type,]
            [$($kinds)* flat $field] $($rest)*);
    };
    (@munch $meta:tt $name:ident [$($done:tt)*] [$($kinds:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: Option<$type:ty>, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: Option<$type>,] [$($kinds)* optional $field] $($rest)*);
    };
    (@munch $meta:tt $name:ident [$($done:tt)*] [$($kinds:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: bool, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])*
            #[serde(default, skip_serializing_if = "std::ops::Not::not")]
            pub $field: bool,] [$($kinds)* flag $field] $($rest)*);
    };
    (@munch $meta:tt $name:ident [$($done:tt)*] [$($kinds:tt)*]
        $(#[$($doc:tt)*])* pub $field:ident: $type:ty, $($rest:tt)*) => {
        sparse!(@munch $meta $name [$($done)* $(#[$($doc)*])* pub $field: $type,]
            [$($kinds)* always $field] $($rest)*);
    };
    (@write flat $json:ident $wanted:ident $key:ident $value:expr) => {
        $crate::event::json::Fields::write_fields(&$value, $json, $wanted)
    };
    (@write optional $json:ident $wanted:ident $key:ident $value:expr) => {
        $json.optional($key, $value.as_ref())
    };
    (@write flag $json:ident $wanted:ident $key:ident $value:expr) => {
        if $value {
            $json.raw($key);
            $json.raw("true,");
        }
    };
    (@write always $json:ident $wanted:ident $key:ident $value:expr) => {
        $json.member($key, &$value)
    };
}
use sparse;
