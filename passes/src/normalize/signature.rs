//! When two ops compute the same thing.

use metalx_dialect::ops::{self, chlo, stablehlo};
use metalx_dialect::{Attr, Op, Type, Value};
use rustc_hash::FxHashMap;

/// Whether `op` itself, apart from its regions, must run even if nothing uses its results.
pub fn has_effect(op: Op) -> bool {
    use stablehlo::AnyOp::*;
    match stablehlo::AnyOp::cast(op) {
        Some(op) => matches!(op, CustomCall(_) | Infeed(_) | Outfeed(_) | Recv(_) | Send(_)),
        None => chlo::AnyOp::cast(op).is_none() && !ops::Seed::is(op),
    }
}

/// Whether each run of `op` may give other results.
fn is_random(op: Op) -> bool {
    ops::Seed::is(op) || stablehlo::Rng::is(op)
}

#[derive(PartialEq, Eq, Hash)]
enum Part {
    Op(&'static str, Attr),
    Block,
    /// The definition of a value.
    Defines(Type),
    /// A use of the value that was defined at this position.
    Inner(usize),
    Outer(Value),
}

/// Everything that decides the results of an op. Ops with equal signatures have equal results.
#[derive(PartialEq, Eq, Hash)]
pub struct Signature(Vec<Part>);

impl Signature {
    /// The signature of `op`, in which each value from outside it counts as `outer` of that value. An op that is
    /// random or has an effect has none.
    pub fn of(op: Op, outer: impl Fn(Value) -> Value) -> Option<Signature> {
        let mut parts = Vec::new();
        let mut positions = FxHashMap::default();
        for each in std::iter::once(op).chain(op.walk()) {
            if has_effect(each) || is_random(each) {
                return None;
            }
            parts.push(Part::Op(each.name(), each.attrs()));
            for value in each.operands() {
                parts.push(positions.get(&value).map_or_else(|| Part::Outer(outer(value)), |&at| Part::Inner(at)));
            }
            parts.extend(each.result_types().into_iter().map(Part::Defines));
            if each != op {
                positions.extend(each.results().into_iter().zip(positions.len()..));
            }
            for block in each.blocks() {
                parts.push(Part::Block);
                parts.extend(block.arguments().into_iter().map(|argument| Part::Defines(argument.ty())));
                positions.extend(block.arguments().into_iter().zip(positions.len()..));
            }
        }
        Some(Signature(parts))
    }
}
