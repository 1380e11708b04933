//! Gives up what was needed only to attach.

use anyhow::{Context, Result};
use caps::{CapSet, Capability, CapsHashSet};

/// What the run will still do, beyond reading probes that are attached and other users' /proc.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// Open other users' private OCaml rings, even those that are mapped but unlinked.
    pub read_rings: bool,
    /// Rotate and reopen a file, whoever owns it and its directory by then.
    pub reopen_file: bool,
    /// Give new files to a group.
    pub set_group: bool,
}

/// Drops every other capability for good. Capabilities belong to a thread, so there must be
/// only one as yet.
pub fn keep_only(needs: Needs) -> Result<()> {
    let wanted = [
        (Capability::CAP_SYS_PTRACE, true),
        (Capability::CAP_DAC_READ_SEARCH, needs.read_rings),
        (Capability::CAP_CHECKPOINT_RESTORE, needs.read_rings),
        (Capability::CAP_DAC_OVERRIDE, needs.reopen_file),
        (Capability::CAP_CHOWN, needs.set_group),
    ];
    let wanted = wanted.into_iter().filter_map(|(capability, is)| is.then_some(capability));
    restrict(&wanted.collect()).context("cannot drop capabilities")
}

fn restrict(wanted: &CapsHashSet) -> Result<()> {
    // Root would otherwise get everything back by running any program.
    nix::sys::prctl::set_no_new_privs()?;
    let held = caps::read(None, CapSet::Effective)?;
    if held.contains(&Capability::CAP_SETPCAP) {
        for &capability in caps::runtime::thread_all_supported().difference(wanted) {
            caps::drop(None, CapSet::Bounding, capability)?;
        }
    }
    caps::clear(None, CapSet::Inheritable)?;
    let kept = &held & wanted;
    caps::set(None, CapSet::Effective, &kept)?;
    Ok(caps::set(None, CapSet::Permitted, &kept)?)
}
