//! The types in which a product is formed and summed.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::Contract;
use metalx_dialect::ops::stablehlo::DotGeneral;
use metalx_dialect::{Builder, Op, Type, Value};

use super::convert::Lowering;
use super::scalar;

/// Floats narrower than `f32` are summed in it.
pub struct Precision {
    factor: Type,
    sum: Type,
    result: Type,
}

impl Precision {
    pub fn of(op: Op) -> Precision {
        let (left, right, result) = (op.operand(0).element(), op.operand(1).element(), op.result(0).element());
        let floats = [left, right, result].into_iter().filter(|ty| ty.is_float());
        let sum = match floats.map(Type::bits).max() {
            Some(64) if !result.is_complex() => Type::f64(),
            Some(_) if !result.is_complex() => Type::f32(),
            _ => result,
        };
        let own = Some(left).filter(|&ty| ty == right && has_16_bits(ty));
        let narrow = own.or_else(|| allowed_by_algorithm(op)).filter(|_| sum.is_f32());
        Precision { factor: narrow.unwrap_or(sum), sum, result }
    }

    /// Whether the sums are already of the result's type.
    pub fn sums_in_result_type(&self) -> bool {
        self.sum == self.result
    }

    /// An element of an old operand, as a factor.
    pub fn factor(&self, cx: &Lowering, operand: Value, index: &[Expr]) -> Value {
        scalar::convert(&cx.b, cx.read(operand, index), operand.element(), self.factor)
    }

    /// The factor that adds nothing.
    pub fn zero(&self, b: &Builder) -> Value {
        b.zero(self.factor.signless())
    }

    /// A `contract` whose `factors` get the result's index and the summed one.
    pub fn contract(
        &self,
        cx: &Lowering,
        [shape, over]: [&[i64]; 2],
        [rows, columns]: [&[usize]; 2],
        factors: impl FnOnce(&[Expr], &[Expr]) -> Vec<Value>,
    ) -> Value {
        let body = cx.b.body(&[shape, over].concat(), |point| factors(&point[..shape.len()], &point[shape.len()..]));
        Contract::build(&cx.b, over, rows, columns, body).result(Type::tensor(shape, self.sum.signless()))
    }

    /// The result of `op`, whose element at an index is that of `sums` at `place`.
    pub fn finish(&self, cx: &Lowering, op: Op, sums: Value, place: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Value {
        let element = |index: &[Expr]| scalar::convert(&cx.b, cx.b.read(sums, &place(index)), self.sum, self.result);
        cx.b.map(&op.result(0).shape(), element)
    }
}

fn has_16_bits(ty: Type) -> bool {
    ty.is_f16() || ty.is_bf16()
}

/// The 16-bit type to which the `algorithm` of a `dot_general` rounds both operands, if it has one.
///
/// An algorithm of several passes, such as `BF16_BF16_F32_X3`, asks for more than one such product gives. It gets `f32`.
fn allowed_by_algorithm(op: Op) -> Option<Type> {
    let algorithm = DotGeneral::cast(op)?.algorithm()?;
    let counts = [algorithm.lhs_component_count, algorithm.rhs_component_count, algorithm.num_primitive_operations];
    let is_one_product = counts == [1; 3] && algorithm.lhs_precision_type == algorithm.rhs_precision_type;
    Type::parse(&algorithm.lhs_precision_type.0).filter(|&ty| is_one_product && has_16_bits(ty))
}
