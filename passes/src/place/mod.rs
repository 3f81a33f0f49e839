//! The place stage: which ops and loops share a kernel, and which threads run it. `docs/placement.md` is its guide.
//!
//! All passes but the last prepare ops, so that each is a good kernel by itself. The last, [`form_teams`], groups
//! them, with the help of these modules:
//!
//! | Module | Question |
//! |---|---|
//! | [`unit`], [`dependencies`] | What is there to place, and in which order must it run? |
//! | [`cluster`] | Which units share a kernel? |
//! | [`candidate`], [`form`] | If these units did, what would be the best kernel, and how long would it take? |
//! | [`team_form`], [`grid_form`], [`host_time`] | The same for teams, for the whole grid, and for the host |
//! | [`independent_axes`], [`axis_classes`], [`partition`] | Along which axes can teams divide the work? |
//! | [`timing`] | The formulas for time, on plain numbers |
//! | [`schedule`] | In which order do the kernels run, and which share a dispatch? |

mod align_factors;
mod axis_classes;
mod candidate;
mod choose_tiles;
mod cluster;
mod dependencies;
mod divide_ops;
mod form;
mod form_teams;
mod grid_form;
mod host_time;
mod independent_axes;
mod insert_copies;
mod orient_products;
mod partition;
mod rotate_loops;
mod schedule;
mod split_reductions;
mod split_scans;
mod team_form;
mod tile_timing;
mod timing;
mod unit;

use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-place",
    summary: "Group ops and whole loops into teams",
    takes: Level::Loops..=Level::Loops,
    passes: &[
        rotate_loops::PASS,
        split_scans::PASS,
        orient_products::PASS,
        align_factors::PASS,
        choose_tiles::PASS,
        split_reductions::PASS,
        divide_ops::PASS,
        insert_copies::PASS,
        form_teams::PASS,
    ],
};
