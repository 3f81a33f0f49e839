//! Scalar ops, copied into a body on demand. An `index` becomes an `i64`, since it may hold any value.

use metalx_dialect::index::{Affine, Expr};
use metalx_dialect::{Block, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::arithmetic::{Rounding, arithmetic, is_arithmetic, rounded_quotient};
use super::{Import, control};

/// Whether [`Scalars`] knows `op`, apart from control flow.
pub fn is_known(op: Op) -> bool {
    is_arithmetic(op)
        || matches!(op.name(), "affine.apply" | "affine.max" | "affine.min" | "linalg.index")
        || matches!(op.name(), "tensor.dim" | "tensor.extract" | "tensor.rank")
}

/// The type that stands for an old scalar type.
pub fn lowered_type(ty: Type) -> Type {
    if ty.is_index() { Type::int(64) } else { ty.signless() }
}

/// The new scalars for old ones, at one point of a loop nest.
#[derive(Clone)]
pub struct Scalars<'a> {
    cx: &'a Import<'a>,
    point: &'a [Expr],
    known: FxHashMap<Value, Value>,
}

impl<'a> Scalars<'a> {
    pub fn new(cx: &'a Import, point: &'a [Expr]) -> Self {
        Scalars { cx, point, known: FxHashMap::default() }
    }

    /// Gives the arguments of an old block their values.
    pub fn with(mut self, block: Block, arguments: impl IntoIterator<Item = Value>) -> Self {
        self.known.extend(block.arguments().into_iter().zip(arguments));
        self
    }

    pub fn all(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.get(value)).collect()
    }

    pub fn get(&mut self, old: Value) -> Value {
        if let Some(tensor) = self.cx.stored(old) {
            return self.cx.b.read(tensor, &[]);
        }
        if !self.known.contains_key(&old) {
            let op = old.op().expect("the arguments of bodies are bound");
            let results = self.op(op);
            self.known.extend(op.results().into_iter().zip(results));
        }
        self.known[&old]
    }

    fn op(&mut self, op: Op) -> Vec<Value> {
        let (b, ty) = (self.cx.b, lowered_type(op.result(0).ty()));
        vec![match op.name() {
            _ if control::is_control(op) => return control::in_body(b, self, op),
            "linalg.index" => b.integer(&self.point[op.int("dim") as usize], ty),
            "tensor.extract" => {
                let (tensor, positions) = (op.operand(0), self.all(&op.operands()[1..]));
                let index = positions.into_iter().zip(tensor.shape()).map(|(at, size)| b.clamp(at, 0, size - 1));
                self.cx.read(tensor, &index.collect::<Vec<_>>())
            }
            "tensor.dim" => {
                let sizes = op.operand(0).shape().into_iter().map(|size| b.int(ty, size)).collect::<Vec<_>>();
                b.choose(&sizes, &b.clamp(self.get(op.operand(1)), 0, sizes.len() as i64 - 1))
            }
            "tensor.rank" => b.int(ty, op.operand(0).shape().len() as i64),
            "affine.apply" | "affine.max" | "affine.min" => self.affine(op),
            "arith.constant" if op.result(0).ty().is_index() => b.int(ty, op.int("value")),
            _ => return arithmetic(self.cx, op, &self.all(&op.operands())),
        }]
    }

    /// The one result of an affine map, or the greatest or least of several.
    fn affine(&mut self, op: Op) -> Value {
        let (b, inputs) = (self.cx.b, self.all(&op.operands()));
        let results = op.attr("map").expect("an affine op has a map").evaluate_affine(&|node| match node {
            Affine::Input(position) => inputs[position],
            Affine::Constant(number) => b.int(Type::int(64), number),
            Affine::Add(x, y) => b.apply("arith.addi", &[x, y]),
            Affine::Multiply(x, y) => b.apply("arith.muli", &[x, y]),
            Affine::FloorDivide(x, y) => rounded_quotient(b, x, y, Rounding::Down),
            Affine::CeilDivide(x, y) => rounded_quotient(b, x, y, Rounding::Up),
            Affine::Modulo(x, y) => {
                b.apply("arith.subi", &[x, b.apply("arith.muli", &[rounded_quotient(b, x, y, Rounding::Down), y])])
            }
        });
        let extreme = if op.is("affine.max") { "arith.maxsi" } else { "arith.minsi" };
        results.into_iter().reduce(|x, y| b.apply(extreme, &[x, y])).expect("the map has a result")
    }
}
