//! Typed views of ops, generated from their definitions in ODS: `td/`, and upstream's own.
//!
//! A view is an [`Op`] that is known to have a certain name. It has a getter for each operand, attribute, result and
//! region of the definition, and derefs to the `Op` for everything else. The metalx dialect's are at the top of this
//! module, and each other dialect has a module of its own.
//!
//! ```
//! use metalx_dialect::{Builder, Op, Value, ops};
//!
//! fn threads_in_all(op: Op) -> Option<i64> {
//!     let team = ops::Team::cast(op)?;
//!     Some(team.size()? * team.instances().iter().product::<i64>())
//! }
//!
//! fn reversed(b: &Builder, tensor: Value) -> Value {
//!     ops::stablehlo::Reverse::build(b, tensor, &[0]).result(tensor.ty())
//! }
//!
//! fn wait_for_threadgroup(b: &Builder) -> ops::Barrier {
//!     ops::Barrier::build(b).threadgroup(true).finish()
//! }
//! ```
//!
//! | To | Write |
//! |---|---|
//! | test or convert an op | `Team::is(op)`, `Team::cast(op)`, and back with `team.op()` |
//! | find the op that gives a value | `Map::defining(value)` |
//! | choose among many | `match op.name() { Map::NAME => .. }`, or `match AnyOp::cast(op) { Some(AnyOp::Map(map)) => .. }` |
//! | treat several alike | a family, such as [`LoopOp`], which has the accessors that all its members have |
//! | build | `build`, with what the op must have; then the [`Draft`]'s methods |
//! | use an attribute that lies on another dialect's op | the constants of [`annotations`] |
//!
//! Ops are matched by name and attributes are read from their printed form where they are another dialect's, so the
//! views work with a host's own StableHLO dialect, or with none.
//!
//! A getter panics if the op does not fit its definition, which becomes an internal error of the pass. MLIR's verifier
//! rules that out for metalx's and upstream's ops. For the input dialects `check` does, with a message for the user.

mod draft;
mod extras;
mod key;
mod layout;
pub mod printed;
mod typed;

pub use draft::Draft;
pub use key::{Key, Mark};
pub use metalx::*;
pub use typed::{Enumeration, FromAttr, Reading};

use crate::{Op, Value};

/// What every view can do, for code that is generic over them.
pub trait OpView: Copy + Into<Op> {
    /// The view of `op`, if it has the name.
    fn cast(op: Op) -> Option<Self>;
}

/// Declares a view of the ops whose name matches a pattern.
macro_rules! view {
    (#[$doc:meta] $view:ident, $names:pat) => {
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $view(Op);

        impl $view {
            /// Whether `op` is one.
            #[inline]
            pub fn is(op: Op) -> bool {
                matches!(op.name(), $names)
            }

            /// `op`, if it is one.
            #[inline]
            pub fn cast(op: Op) -> Option<Self> {
                Self::is(op).then_some(Self(op))
            }

            /// The op whose result `value` is, if it is one.
            #[inline]
            pub fn defining(value: Value) -> Option<Self> {
                value.op().and_then(Self::cast)
            }

            /// The op without its view.
            #[inline]
            pub fn op(self) -> Op {
                self.0
            }
        }

        impl OpView for $view {
            #[inline]
            fn cast(op: Op) -> Option<Self> {
                Self::cast(op)
            }
        }

        impl From<$view> for Op {
            #[inline]
            fn from(view: $view) -> Op {
                view.0
            }
        }

        impl std::ops::Deref for $view {
            type Target = Op;

            #[inline]
            fn deref(&self) -> &Op {
                &self.0
            }
        }
    };
}

/// Declares modules whose code `generator/` writes.
macro_rules! generated {
    ($($(#[$doc:meta])* $visibility:vis mod $module:ident;)*) => {$(
        $(#[$doc])*
        #[allow(clippy::all, unused_imports, unused_mut, unused_parens)]
        $visibility mod $module {
            use super::layout::{self, Arity, Layout};
            use super::{Draft, Enumeration, FromAttr, Key, Mark, Op, OpView, Reading, Value, printed, typed};
            use super::{self as ops};
            use crate::index::Expr;
            use crate::{Attr, Block, Builder, Type};

            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), ".rs"));
        }
    )*};
}

generated! {
    mod metalx;
    /// The attributes that lie on ops which do not declare them.
    pub mod annotations;

    /// StableHLO.
    pub mod stablehlo;
    /// The ops that clients use beside StableHLO.
    pub mod chlo;
    /// Shardy's annotations.
    pub mod sdy;
    /// The assertions of self-checking programs.
    pub mod check;
    /// The ops that drive StableHLO's reference interpreter.
    pub mod interpreter;

    /// Upstream's `affine`.
    pub mod affine;
    /// Upstream's `arith`.
    pub mod arith;
    /// Upstream's `builtin`.
    pub mod builtin;
    /// Upstream's `cf`.
    pub mod cf;
    /// Upstream's `complex`.
    pub mod complex;
    /// Upstream's `func`.
    pub mod func;
    /// Upstream's `linalg`, without the named ops that generalize to `linalg.generic`.
    pub mod linalg;
    /// Upstream's `math`.
    pub mod math;
    /// Upstream's `ml_program`.
    pub mod ml_program;
    /// Upstream's `scf`.
    pub mod scf;
    /// Upstream's `shape`.
    pub mod shape;
    /// Upstream's `tensor`.
    pub mod tensor;
    /// Upstream's `ub`.
    pub mod ub;
}
