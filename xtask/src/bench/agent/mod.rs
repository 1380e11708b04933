//! What the agent costs its host, with default settings.

pub mod build;
pub mod hooks;
pub mod peers;
pub mod replay;
pub mod resting;
pub mod shapes;

use std::time::Duration;

use anyhow::Result;

use crate::rig::Tracer;

/// Long enough for any tracer to have written what it has seen.
const SETTLE: Duration = Duration::from_millis(300);

/// Runs `work`, and returns with its result the tracers' own and their probes' seconds meanwhile.
fn cost_of<T, R>(tracers: &[Tracer<T>], work: impl FnOnce() -> R) -> Result<(R, [f64; 2])> {
    let total = || {
        let add = |sum: [f64; 2], tracer: &Tracer<T>| {
            tracer.cost().map(|c| [sum[0] + c[0], sum[1] + c[1]])
        };
        tracers.iter().try_fold([0.0; 2], add)
    };
    let (_timing, before) = (Tracer::time_probes()?, total()?);
    let result = work();
    std::thread::sleep(SETTLE);
    let after = total()?;
    Ok((result, [after[0] - before[0], after[1] - before[1]]))
}
