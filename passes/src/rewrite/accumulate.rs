//! Combiners of narrow floats, evaluated in `f32`.
//!
//! A sum in `bf16` stops growing once it is 256 times its terms. So a long accumulation keeps its running value in
//! `f32`, and is rounded once, at the end.

use metalx_dialect::ops::{arith, math};
use metalx_dialect::{Block, Builder, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::floats::{convert_float, widen};
use super::{Inliner, Verbatim};

/// The most values that are combined in their own type, with a rounding after each as the specification has it. A
/// window of 4 by 4 is the largest that stays so. Its error is typically two units in the last place.
const SHORT_ACCUMULATION: i64 = 16;

/// A combiner, with the types in which its running values are kept.
#[derive(Clone, Copy)]
pub struct Accumulator {
    combiner: Block,
    is_widened: bool,
}

impl Accumulator {
    /// For combining up to `length` values.
    pub fn new(combiner: Block, length: i64) -> Accumulator {
        let mut ops = combiner.ops();
        ops.pop();
        let is_widened = length > SHORT_ACCUMULATION
            && combiner.yielded().iter().any(|value| is_narrow(value.ty()))
            && ops.iter().all(|&op| is_arithmetic(op))
            && ops.iter().any(|&op| rounds(op));
        Accumulator { combiner, is_widened }
    }

    /// Whether it keeps any value in a wider type than the combiner does.
    pub fn is_widened(self) -> bool {
        self.is_widened
    }

    /// The types of the running values.
    pub fn types(self) -> Vec<Type> {
        let running = |value: Value| if self.is_widened { wide_type(value.ty()) } else { value.ty() };
        self.combiner.yielded().into_iter().map(running).collect()
    }

    /// Running values, from values of the combiner's types.
    pub fn widen(self, b: &Builder, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| if self.is_widened { widen(b, value) } else { value }).collect()
    }

    /// Values of the combiner's types, from running ones.
    pub fn round(self, b: &Builder, running: &[Value]) -> Vec<Value> {
        running.iter().zip(self.combiner.yielded()).map(|(&value, own)| convert_float(b, value, own.ty())).collect()
    }

    /// Combines running values.
    pub fn combine(self, b: &Builder, left: &[Value], right: &[Value]) -> Vec<Value> {
        if !self.is_widened {
            return Verbatim(b).combine(self.combiner, left, right);
        }
        let mut wide: FxHashMap<Value, Value> =
            self.combiner.arguments().into_iter().zip(left.iter().chain(right).copied()).collect();
        let lookup = |wide: &FxHashMap<Value, Value>, value: Value| match value.constant() {
            Some(constant) => widen(b, b.constant(constant)),
            None => wide.get(&value).copied().unwrap_or_else(|| widen(b, value)),
        };
        let end = self.combiner.terminator();
        for op in self.combiner.ops().into_iter().filter(|&op| op != end && !arith::Constant::is(op)) {
            let operands: Vec<Value> = op.operands().into_iter().map(|operand| lookup(&wide, operand)).collect();
            wide.insert(op.result(0), in_f32(b, op, &operands));
        }
        end.operands().into_iter().map(|value| lookup(&wide, value)).collect()
    }

    /// A combiner of running values.
    pub fn combiner(self, b: &Builder) -> Block {
        b.combiner(&self.types(), |left, right| self.combine(b, left, right))
    }
}

fn is_narrow(ty: Type) -> bool {
    ty.is_float() && ty.bits() < 32
}

fn wide_type(ty: Type) -> Type {
    if is_narrow(ty) { Type::f32() } else { ty }
}

/// Whether `op` is a function of scalars, which [`in_f32`] can repeat in another type.
fn is_arithmetic(op: Op) -> bool {
    (arith::AnyOp::cast(op).is_some() || math::AnyOp::cast(op).is_some()) && op.result_count() == 1
}

/// Whether `op` gives a narrow float that may be inexact. A maximum, for one, is as good in any type.
fn rounds(op: Op) -> bool {
    let is_exact = matches!(
        op.name(),
        arith::Constant::NAME
            | arith::Select::NAME
            | arith::Bitcast::NAME
            | arith::NegF::NAME
            | arith::MaximumF::NAME
            | arith::MinimumF::NAME
            | arith::MaxNumF::NAME
            | arith::MinNumF::NAME
            | math::AbsF::NAME
            | math::CopySign::NAME
    );
    is_narrow(op.result(0).ty()) && !is_exact
}

/// What `op` gives if it takes and gives `f32` in place of narrow floats.
fn in_f32(b: &Builder, op: Op, operands: &[Value]) -> Value {
    let result = wide_type(op.result(0).ty());
    match op.name() {
        arith::ExtF::NAME | arith::TruncF::NAME => convert_float(b, operands[0], result),
        // The bits that it asks for are those of the narrow type.
        arith::Bitcast::NAME => widen(b, b.repeat(op, &[convert_float(b, operands[0], op.operand(0).ty())])),
        name => b.op(name).operands(operands).attrs(op.attrs()).value(result),
    }
}
