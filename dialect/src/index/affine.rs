//! Expressions in the IR, where they are affine maps of `index` operands.

use mlir_sys::*;

use super::{Atom, Expr, Var};
use crate::ir::{ffi, session::context};
use crate::ops::{self, arith};
use crate::{Attr, Op, Value};

/// How far [`Expr::of_integer`] looks through arithmetic.
const INTEGER_DEPTH: u32 = 8;

impl Expr {
    /// The expression that an `index` value holds.
    pub fn of(value: Value) -> Expr {
        match (value.constant_int(), ops::Index::defining(value)) {
            (Some(constant), _) => constant.into(),
            (_, Some(op)) => op.indices().remove(0),
            _ => Var::of(value).into(),
        }
    }

    /// The expression that a signed integer holds, if it is index arithmetic that cannot overflow.
    pub fn of_integer(value: Value) -> Option<Expr> {
        integer(value, INTEGER_DEPTH)
    }

    /// The `map` attribute and the operands that spell `exprs`.
    pub(crate) fn to_affine(exprs: &[Expr]) -> (Attr, Vec<Value>) {
        let mut vars = Vec::new();
        exprs.iter().for_each(|expr| expr.for_each_var(&mut |var| vars.push(var)));
        vars.sort_unstable();
        vars.dedup();
        let mut results: Vec<_> = exprs.iter().map(|expr| write(expr, &vars)).collect();
        let map =
            ffi!(mlirAffineMapGet(context(), vars.len() as isize, 0, results.len() as isize, results.as_mut_ptr()));
        let operands = vars.iter().map(|var| var.value.expect("a variable of an analysis is not put in the IR"));
        (Attr(ffi!(mlirAffineMapAttrGet(map))), operands.collect())
    }
}

fn integer(value: Value, depth: u32) -> Option<Expr> {
    let op = value.op().filter(|_| depth > 0 && value.ty().is_integer() && value.ty().bits() >= 8)?;
    let operand = |position| integer(op.operand(position), depth - 1);
    let expr = match op.name() {
        arith::Constant::NAME => value.constant_int()?.into(),
        arith::IndexCast::NAME => Expr::of(op.operand(0)),
        arith::ExtSI::NAME | arith::TruncI::NAME => operand(0)?,
        arith::ExtUI::NAME => operand(0).filter(|expr| expr.range().0 >= 0)?,
        arith::AddI::NAME => operand(0)? + operand(1)?,
        arith::SubI::NAME => operand(0)? - operand(1)?,
        arith::MulI::NAME => operand(0)? * operand(1)?.as_constant().filter(|factor| factor.abs() < 1 << 20)?,
        _ => return None,
    };
    let limit = 1 << (value.ty().bits() - 1).min(40);
    let (low, high) = expr.range();
    (low >= -limit && high < limit).then_some(expr)
}

fn write(expr: &Expr, vars: &[Var]) -> MlirAffineExpr {
    let constant = |value| ffi!(mlirAffineConstantExprGet(context(), value));
    let terms = expr.terms.iter().map(|(atom, factor)| {
        let atom = match atom {
            Atom::Var(var) => ffi!(mlirAffineDimExprGet(context(), vars.partition_point(|v| v < var) as isize)),
            Atom::Div(inner, by) => ffi!(mlirAffineFloorDivExprGet(write(inner, vars), constant(*by))),
            Atom::Mod(inner, by) => ffi!(mlirAffineModExprGet(write(inner, vars), constant(*by))),
        };
        if *factor == 1 { atom } else { ffi!(mlirAffineMulExprGet(atom, constant(*factor))) }
    });
    let offset = (expr.constant != 0).then(|| constant(expr.constant));
    terms.chain(offset).reduce(|sum, term| ffi!(mlirAffineAddExprGet(sum, term))).unwrap_or_else(|| constant(0))
}

fn read(expr: MlirAffineExpr, operands: &[Expr]) -> Expr {
    if ffi!(mlirAffineExprIsAConstant(expr)) {
        return ffi!(mlirAffineConstantExprGetValue(expr)).into();
    }
    if ffi!(mlirAffineExprIsADim(expr)) {
        return operands[ffi!(mlirAffineDimExprGetPosition(expr)) as usize].clone();
    }
    assert!(ffi!(mlirAffineExprIsABinary(expr)), "an index list has no symbols");
    let left = read(ffi!(mlirAffineBinaryOpExprGetLHS(expr)), operands);
    let right = read(ffi!(mlirAffineBinaryOpExprGetRHS(expr)), operands);
    if ffi!(mlirAffineExprIsAAdd(expr)) {
        return left + right;
    }
    let right = right.as_constant().expect("an index is multiplied or divided only by constants");
    if ffi!(mlirAffineExprIsAMul(expr)) {
        left * right
    } else if ffi!(mlirAffineExprIsAMod(expr)) {
        left % right
    } else if ffi!(mlirAffineExprIsAFloorDiv(expr)) {
        left / right
    } else {
        (left + (right - 1)) / right
    }
}

/// One node of an affine expression, with the values of the nodes below it.
#[allow(missing_docs)]
pub enum Affine<T> {
    /// A dimension or a symbol. The symbols are numbered after the dimensions, as an op's operands are.
    Input(usize),
    Constant(i64),
    Add(T, T),
    Multiply(T, T),
    Modulo(T, T),
    FloorDivide(T, T),
    CeilDivide(T, T),
}

fn evaluate<T>(expr: MlirAffineExpr, dimensions: usize, value_of: &impl Fn(Affine<T>) -> T) -> T {
    value_of(if ffi!(mlirAffineExprIsAConstant(expr)) {
        Affine::Constant(ffi!(mlirAffineConstantExprGetValue(expr)))
    } else if ffi!(mlirAffineExprIsADim(expr)) {
        Affine::Input(ffi!(mlirAffineDimExprGetPosition(expr)) as usize)
    } else if ffi!(mlirAffineExprIsASymbol(expr)) {
        Affine::Input(dimensions + ffi!(mlirAffineSymbolExprGetPosition(expr)) as usize)
    } else {
        let node = match () {
            _ if ffi!(mlirAffineExprIsAAdd(expr)) => Affine::Add,
            _ if ffi!(mlirAffineExprIsAMul(expr)) => Affine::Multiply,
            _ if ffi!(mlirAffineExprIsAMod(expr)) => Affine::Modulo,
            _ if ffi!(mlirAffineExprIsAFloorDiv(expr)) => Affine::FloorDivide,
            _ => Affine::CeilDivide,
        };
        let sides = [ffi!(mlirAffineBinaryOpExprGetLHS(expr)), ffi!(mlirAffineBinaryOpExprGetRHS(expr))];
        let [left, right] = sides.map(|side| evaluate(side, dimensions, value_of));
        node(left, right)
    })
}

impl Attr {
    /// The results of an affine map, in whatever terms `value_of` gives each node.
    pub fn evaluate_affine<T>(self, value_of: &impl Fn(Affine<T>) -> T) -> Vec<T> {
        let results = self.affine_results();
        let dimensions = ffi!(mlirAffineMapGetNumDims(mlirAffineMapAttrGetValue(self.0))) as usize;
        results.into_iter().map(|result| evaluate(result, dimensions, value_of)).collect()
    }

    fn affine_results(self) -> Vec<MlirAffineExpr> {
        assert!(ffi!(mlirAttributeIsAAffineMap(self.0)), "{self} is not an affine map");
        let map = ffi!(mlirAffineMapAttrGetValue(self.0));
        (0..ffi!(mlirAffineMapGetNumResults(map))).map(|i| ffi!(mlirAffineMapGetResult(map, i))).collect()
    }

    /// The results of an affine map, given its dimensions.
    pub fn apply(self, dimensions: &[Expr]) -> Vec<Expr> {
        self.affine_results().into_iter().map(|result| read(result, dimensions)).collect()
    }

    /// For each result of an affine map, the dimension that it is, if it is nothing else.
    pub fn projection(self) -> Vec<Option<usize>> {
        let position =
            |expr| ffi!(mlirAffineExprIsADim(expr)).then(|| ffi!(mlirAffineDimExprGetPosition(expr)) as usize);
        self.affine_results().into_iter().map(position).collect()
    }
}

impl Op {
    /// The expressions in the op's index list.
    pub fn indices(self) -> Vec<Expr> {
        self.indices_with(&mut Expr::of)
    }

    /// The expressions in the op's index list, given those of its `index` operands.
    pub fn indices_with(self, operand: &mut impl FnMut(Value) -> Expr) -> Vec<Expr> {
        let operands = self.operands().into_iter().filter(|value| value.ty().is_index());
        self.attr("map").expect("an index list").apply(&operands.map(operand).collect::<Vec<_>>())
    }
}
