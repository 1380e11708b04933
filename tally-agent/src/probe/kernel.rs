//! What the running kernel offers, from its BTF and never from its release number.

use anyhow::{Context, Result, bail};
use tally_common::layout::{Field, Layout, WANTED};

use super::btf::Btf;
use super::preflight;
use crate::model::cgroup::{Hierarchy, V1_CONTROLLER};

const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";

pub struct Kernel {
    pub layout: Layout,
    /// From Linux 6.16 the exit tracepoint fires while the address space is still there.
    pub exit_tracepoint_has_memory: bool,
    pub has_fault_tracepoint: bool,
}

impl Kernel {
    pub fn inspect() -> Result<Self> {
        let bytes = std::fs::read(BTF_PATH).ok().with_context(|| {
            format!(
                "this kernel has no BTF at {BTF_PATH}: boot one built with CONFIG_DEBUG_INFO_BTF, \
                 or use `tally taskstats listen --as-exits`"
            )
        })?;
        let btf = Btf::parse(&bytes).with_context(|| format!("cannot use {BTF_PATH}"))?;
        let mut layout = find_fields(&btf)?;
        // The field is there even where nothing ever fills it.
        if !btf.has_function("irqtime_account_irq") {
            layout.0[Field::DelayIrq as usize] = Layout::ABSENT;
        }
        let tree = [Field::BranchPivots, Field::BranchSlots, Field::LeafPivots, Field::LeafSlots];
        if !tree.into_iter().all(|field| layout.has(field)) {
            layout.0[Field::MmTreeRoot as usize] = Layout::ABSENT;
        }
        if matches!(preflight::cgroups(), Ok(Hierarchy::V1)) {
            layout.0[Field::CssSetState as usize] = v1_state_offset(&btf)
                .context("this kernel is not supported: it lacks css_set.subsys")?;
        }
        Ok(Self {
            layout,
            exit_tracepoint_has_memory: btf.tracepoint_arguments("sched_process_exit") == Some(2),
            has_fault_tracepoint: cfg!(target_arch = "x86_64")
                && btf.tracepoint_arguments("page_fault_user").is_some(),
        })
    }
}

fn v1_state_offset(btf: &Btf) -> Option<u32> {
    let index = btf.enumerator("cgroup_subsys_id", &format!("{V1_CONTROLLER}_cgrp_id"))?;
    Some(btf.structure("css_set")(&format!("subsys[{index}]"))?.offset)
}

/// A wrong offset still loads and gives plausible numbers, so sizes are checked too.
fn find_fields(btf: &Btf) -> Result<Layout> {
    let mut layout = Layout::EMPTY;
    for fields in WANTED.chunk_by(|a, b| a.structure == b.structure) {
        let member = btf.structure(fields[0].structure);
        for wanted in fields {
            let mut members = wanted.paths.iter().filter_map(|path| member(path));
            match members.find(|found| wanted.size.is_none_or(|size| size == found.size)) {
                Some(found) => layout.0[wanted.field as usize] = found.offset,
                None if wanted.required => bail!(
                    "this kernel is not supported: it lacks {}.{}, or that has another size",
                    wanted.structure,
                    wanted.paths[0]
                ),
                None => {}
            }
        }
    }
    Ok(layout)
}
