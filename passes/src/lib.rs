//! The passes that lower StableHLO to Metal kernels, one folder a stage.

#![forbid(unsafe_code)]

mod analysis;
mod explain;
mod explain_summary;
mod fuse;
mod kernels;
mod legality;
mod loops;
mod msl;
mod normalize;
mod place;
mod plan;
mod rewrite;
mod target;
mod util;

use std::ops::RangeInclusive;

pub use explain::Explanation;
use legality::Level;
use metalx_dialect::ops::annotations;
use metalx_dialect::{Error, Op, Pass, PassOption, Result};
pub use msl::export;
pub use normalize::arguments::{parse_shapes, spell_shapes, takes_shapes};
pub use target::{has_target, of as target_of, set_target};

/// Passes that run in order and have a flag together.
pub struct Stage {
    /// Its flag, without the dashes.
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// The levels of IR that its passes work on.
    takes: RangeInclusive<Level>,
    /// Its passes.
    pub passes: &'static [Pass],
}

impl Stage {
    /// Runs one of its passes. A module that is not ready for the stage is refused, and one that is past it is left.
    pub fn run(&self, pass: &Pass, module: Op) -> Result {
        if legality::is_due(module, &self.takes)? { (pass.run)(module) } else { Ok(()) }
    }
}

/// What `--stablehlo-to-metal` runs, in order.
pub const STAGES: &[Stage] =
    &[normalize::STAGE, loops::STAGE, fuse::STAGE, place::STAGE, plan::STAGE, kernels::STAGE, msl::STAGE];

/// What takes the place of the first stage for a module that is at `linalg` on tensors.
pub static FROM_LINALG: Pass = loops::from_linalg::PASS;

/// The options that every pass and pipeline takes. Each records its value on the module, so it holds for the passes
/// that follow too.
pub static OPTIONS: &[&PassOption] = &[&SHAPES, &TARGET, &TILES];

/// The GPU to compile for.
pub static TARGET: PassOption = PassOption {
    name: "target",
    help: "The GPU to compile for, such as m1, m4-max, h100 or m2-pro,cores=16",
    apply: |module, text| {
        let target = text.parse().map_err(|cause| Error::at(module, format!("cannot be compiled: {cause}")))?;
        set_target(module, &target)
    },
};

/// The shapes of the entry's arguments, for a program that leaves sizes open.
pub static SHAPES: PassOption = PassOption {
    name: "shapes",
    help: "The shape of each argument, such as 5x8,3,scalar, for a program with dynamic sizes",
    apply: |module, shapes| {
        annotations::SHAPES.set(module, shapes);
        Ok(())
    },
};

/// The tiles of matrix products, in place of the target's.
pub static TILES: PassOption = PassOption {
    name: "tiles",
    help: "The tiles of matrix products, such as 64x64x16,2x2; or scalar, to do without matrix instructions",
    apply: |module, tiles| {
        annotations::TILES.set(module, tiles);
        Ok(())
    },
};

/// Every pass with its stage, once each, although it may run several times.
pub fn all() -> impl Iterator<Item = (&'static Stage, &'static Pass)> {
    let mut seen = rustc_hash::FxHashSet::default();
    let of_stages = STAGES.iter().flat_map(|stage| stage.passes.iter().map(move |pass| (stage, pass)));
    of_stages.chain([(&STAGES[0], &FROM_LINALG)]).filter(move |(_, pass)| seen.insert(pass.name))
}
