//! The kernels stage: what each thread does. `docs/kernels.md` describes the kernels that come out.
//!
//! The first pass writes the kernels. It has three layers, and each imports only from those above it here:
//!
//! | Folder | Job |
//! |---|---|
//! | `emit/` | What every lowering needs: which threads run an op, where its tensors lie, how its points are dealt out |
//! | `ops/` | The lowering of each loop-level op, and of the loops and branches around them |
//! | `lower_teams/` | The pass: whole kernels, their dispatches, and loops that suspend |
//!
//! Every other file, and `legalize/`, is one pass over finished kernels. None of them imports from those layers.

mod avoid_miscompiles;
mod branch_selects;
mod emit;
mod hoist_loads;
mod legalize;
mod lower_teams;
mod merge_branches;
mod ops;
mod place_barriers;
mod select_elements;
mod share_kernels;
mod size_indices;
mod trim_memory;
mod widen_accesses;

pub use self::legalize::legalize_scalars;
use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-kernels",
    summary: "Lower teams to GPU kernels",
    takes: Level::Planned..=Level::Kernels,
    passes: &[
        lower_teams::PASS,
        trim_memory::PASS,
        share_kernels::PASS,
        select_elements::PASS,
        merge_branches::PASS,
        place_barriers::PASS,
        widen_accesses::PASS,
        hoist_loads::PASS,
        branch_selects::PASS,
        avoid_miscompiles::PASS,
        size_indices::PASS,
        legalize::PASS,
    ],
};
