//! The fuse stage: the same ops, fewer of them.
//!
//! Ops that are made of others are expanded first, so that their parts fuse like any.

mod choice;
mod cone;
mod expand_sorts;
mod form_attention;
mod fuse_producers;
mod merge_siblings;
mod recompute;
mod sort_scatters;
mod unroll_reductions;

use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-fuse",
    summary: "Put producers into their consumers",
    takes: Level::Loops..=Level::Loops,
    passes: &[
        sort_scatters::PASS,
        expand_sorts::PASS,
        form_attention::PASS,
        unroll_reductions::PASS,
        fuse_producers::PASS,
        merge_siblings::PASS,
    ],
};
