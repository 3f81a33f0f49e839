//! The `metalx` dialect, the input dialects, and a typed layer for matching and building MLIR.
//!
//! A [`Pass`] gets its module as an [`Op`]. Ops, blocks, values, types and attributes are small `Copy` handles that are
//! valid until the pass returns, even once erased: nothing is freed before then, and [`inspect`] says why none can be
//! kept longer. [`ops`] has a typed view of each op, [`Builder`] makes new IR,
//! and [`index`] is the algebra in which every position is computed.

mod build;
mod error;
pub mod index;
mod ir;
pub mod ops;
mod pass;
pub mod registry;

pub use build::{Builder, NewOp, Predicate};
pub use error::{Error, Result};
pub use ir::{Attr, Block, Location, Op, Space, Type, Value, types};
pub use pass::{Pass, PassOption, inspect, inspect_on_this_thread};
