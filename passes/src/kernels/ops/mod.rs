//! The lowering of each op of a team, written once against an [`Emitter`](super::emit::Emitter).
//!
//! `control` goes through a team's ops and calls the other files, none of which imports another.

mod control;
mod map;
mod product;
mod reduce;
mod scan;
mod scatter;

pub use control::{condition, lower, lower_all, refusal, steps};
