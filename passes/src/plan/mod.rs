//! The plan stage: where every tensor lies.

mod aliases;
mod assign_memory;
mod host;
mod lifetimes;
mod local;
mod localize;
mod packing;
mod reuse_memory;

use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-plan",
    summary: "Give every tensor its memory",
    takes: Level::Placed..=Level::Placed,
    passes: &[localize::PASS, reuse_memory::PASS, assign_memory::PASS],
};
