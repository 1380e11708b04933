//! What the ids in a ring stand for, spelled as OCaml's `Runtime_events` spells them.

/// OCaml 5.3 inserted phases among the old ones and left the file's version alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Numbering {
    #[serde(rename = "5.0-5.2")]
    Before53,
    #[serde(rename = "5.3+")]
    Since53,
}

/// A phase of the runtime's work. What most ids mean depends on the [`Numbering`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifecycle(pub u16);

/// The phases that 5.3 inserted, by their ids there.
const INSERTED_IN_53: [u16; 4] = [9, 13, 14, 37];
/// How many phases 5.2 has.
const PHASES_BEFORE_53: u16 = 44;

impl Numbering {
    /// Tells the numbering from the id of a phase that is known to be `minor`.
    pub fn with_minor(minor: Phase) -> Option<Self> {
        [Self::Before53, Self::Since53]
            .into_iter()
            .find(|&it| minor.name(Some(it)) == Some("minor"))
    }

    /// The phase that every domain logs once per major cycle.
    pub fn major_cycle(self) -> Phase {
        match self {
            Self::Before53 => Phase(20),
            Self::Since53 => Phase(23),
        }
    }
}

impl Phase {
    /// Without a numbering, only the phases that never moved have a name.
    pub fn name(self, numbering: Option<Numbering>) -> Option<&'static str> {
        let id = match numbering {
            Some(Numbering::Since53) => self.0,
            Some(Numbering::Before53) if self.0 < PHASES_BEFORE_53 => {
                INSERTED_IN_53.iter().fold(self.0, |id, &new| id + u16::from(id >= new))
            }
            None if self.0 < INSERTED_IN_53[0] => self.0,
            _ => return None,
        };
        PHASES.get(usize::from(id)).copied()
    }

    /// Whether this phase is collector work even when it is inside no other.
    ///
    /// Only `domain_condition_wait` is not. Each of its two ids stands, in the other numbering, for
    /// a phase that is always inside another, so the answer needs no numbering.
    pub fn can_begin_pause(self) -> bool {
        !matches!(self.0, 38 | 42)
    }
}

impl Counter {
    pub const MINOR_PROMOTED_BYTES: Self = Self(4);
    pub const MINOR_ALLOCATED_BYTES: Self = Self(5);
    pub const POOL_WORDS: Self = Self(11);
    pub const POOL_LIVE_WORDS: Self = Self(12);
    pub const LARGE_WORDS: Self = Self(13);

    pub fn name(self) -> Option<&'static str> {
        COUNTERS.get(usize::from(self.0)).copied()
    }
}

impl Lifecycle {
    pub const RING_START: Self = Self(0);
    pub const RING_STOP: Self = Self(1);
    pub const RING_RESUME: Self = Self(3);
    pub const FORK_CHILD: Self = Self(5);
    pub const DOMAIN_TERMINATE: Self = Self(7);

    pub fn name(self) -> Option<&'static str> {
        LIFECYCLES.get(usize::from(self.0)).copied()
    }
}

/// In the order of 5.3 and later.
const PHASES: [&str; 50] = [
    "explicit_gc_set",
    "explicit_gc_stat",
    "explicit_gc_minor",
    "explicit_gc_major",
    "explicit_gc_full_major",
    "explicit_gc_compact",
    "major",
    "major_sweep",
    "major_mark_roots",
    "major_memprof_roots",
    "major_mark",
    "minor",
    "minor_local_roots",
    "minor_memprof_roots",
    "minor_memprof_clean",
    "minor_finalized",
    "explicit_gc_major_slice",
    "finalise_update_first",
    "finalise_update_last",
    "interrupt_remote",
    "major_ephe_mark",
    "major_ephe_sweep",
    "major_finish_marking",
    "major_gc_cycle_domains",
    "major_gc_phase_change",
    "major_gc_stw",
    "major_mark_opportunistic",
    "major_slice",
    "major_finish_cycle",
    "minor_clear",
    "minor_finalizers_oldify",
    "minor_global_roots",
    "minor_leave_barrier",
    "stw_api_barrier",
    "stw_handler",
    "stw_leader",
    "major_finish_sweeping",
    "major_memprof_clean",
    "minor_finalizers_admin",
    "minor_remembered_set",
    "minor_remembered_set_promote",
    "minor_local_roots_promote",
    "domain_condition_wait",
    "domain_resize_heap_reservation",
    "compaction",
    "compaction_evacuate",
    "compaction_forward",
    "compaction_release",
    "empty_minor",
    "minor_ephe_clean",
];

const COUNTERS: [&str; 28] = [
    "force_minor_alloc_small",
    "force_minor_make_vect",
    "force_minor_set_minor_heap_size",
    "force_minor_memprof",
    "minor_promoted",
    "minor_allocated",
    "request_major_alloc_shr",
    "request_major_adjust_gc_speed",
    "request_minor_realloc_ref_table",
    "request_minor_realloc_ephe_ref_table",
    "request_minor_realloc_custom_table",
    "major_heap_pool_words",
    "major_heap_pool_live_words",
    "major_heap_large_words",
    "major_heap_pool_frag_words",
    "major_heap_pool_live_blocks",
    "major_heap_large_blocks",
    "major_heap_words",
    "major_allocated_words",
    "major_allocated_work",
    "major_dependent_work",
    "major_extra_work",
    "major_work_counter",
    "major_alloc_counter",
    "major_slice_target",
    "major_slice_budget",
    "minor_allocated_words",
    "minor_promoted_words",
];

const LIFECYCLES: [&str; 8] = [
    "ring_start",
    "ring_stop",
    "ring_pause",
    "ring_resume",
    "fork_parent",
    "fork_child",
    "domain_spawn",
    "domain_terminate",
];
