//! The kernels stage: what each thread does.

mod branch_selects;
mod contract;
mod control;
mod emitter;
mod frame;
mod hoist_loads;
mod homes;
mod kernel;
mod legalize;
mod legalize_float;
mod legalize_integer;
mod lower_teams;
mod map;
mod merge_branches;
mod place_barriers;
mod reduce;
mod scan;
mod scatter;
mod share_kernels;
mod size_indices;
mod suspend;
mod trim_memory;
mod widen_accesses;

use crate::Stage;

pub const STAGE: Stage = Stage {
    name: "metalx-kernels",
    summary: "Lower teams to GPU kernels",
    passes: &[
        lower_teams::PASS,
        trim_memory::PASS,
        share_kernels::PASS,
        merge_branches::PASS,
        place_barriers::PASS,
        widen_accesses::PASS,
        hoist_loads::PASS,
        branch_selects::PASS,
        size_indices::PASS,
        legalize::PASS,
    ],
};

/// The kernels of a module.
fn kernels(module: metalx_dialect::Op) -> impl Iterator<Item = metalx_dialect::Op> {
    module.body(0).ops().into_iter().filter(|op| op.is("metalx.kernel"))
}
