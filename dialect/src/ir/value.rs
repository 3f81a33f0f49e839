//! SSA values.

use mlir_sys::*;

use super::{Attr, Block, Op, Type};
use crate::ops::{arith, stablehlo};

handle! {
    /// The result of an op, or the argument of a block.
    Value(MlirValue)
}
display!(Value as melior::ir::Value);

/// The types of some values.
pub fn types(values: &[Value]) -> Vec<Type> {
    values.iter().map(|value| value.ty()).collect()
}

impl Value {
    /// Its type.
    pub fn ty(self) -> Type {
        Type(ffi!(mlirValueGetType(self.0)))
    }

    /// Changes its type in place.
    pub fn set_type(self, ty: Type) {
        ffi!(mlirValueSetType(self.0, ty.0))
    }

    /// The shape of its type.
    pub fn shape(self) -> Vec<i64> {
        self.ty().shape()
    }

    /// The element type of its type.
    pub fn element(self) -> Type {
        self.ty().element()
    }

    /// The op whose result it is.
    pub fn op(self) -> Option<Op> {
        ffi!(mlirValueIsAOpResult(self.0)).then(|| Op(ffi!(mlirOpResultGetOwner(self.0))))
    }

    /// The block that defines it, which for the result of an erased op there is not.
    pub fn block(self) -> Option<Block> {
        self.op().map_or_else(|| Some(Block(ffi!(mlirBlockArgumentGetOwner(self.0)))), Op::block)
    }

    /// Its position among its op's results or its block's arguments.
    pub fn number(self) -> usize {
        match self.op() {
            Some(_) => ffi!(mlirOpResultGetResultNumber(self.0)) as usize,
            None => ffi!(mlirBlockArgumentGetArgNumber(self.0)) as usize,
        }
    }

    /// Its value, if it is a constant.
    pub fn constant(self) -> Option<Attr> {
        let op = self.op()?;
        arith::Constant::cast(op).map(arith::Constant::value).or_else(|| Some(stablehlo::Constant::cast(op)?.value()))
    }

    /// Its value, if it is a scalar integer constant.
    pub fn constant_int(self) -> Option<i64> {
        self.constant()?.as_int()
    }

    /// Each op that uses it, with the position of the operand.
    pub fn uses(self) -> Vec<(Op, usize)> {
        let mut uses = Vec::new();
        let mut next = ffi!(mlirValueGetFirstUse(self.0));
        while !next.ptr.is_null() {
            uses.push((Op(ffi!(mlirOpOperandGetOwner(next))), ffi!(mlirOpOperandGetOperandNumber(next)) as usize));
            next = ffi!(mlirOpOperandGetNextUse(next));
        }
        uses
    }

    /// The op of each of its uses.
    pub fn users(self) -> impl Iterator<Item = Op> {
        self.uses().into_iter().map(|(op, _)| op)
    }

    /// Whether anything uses it.
    pub fn is_used(self) -> bool {
        !ffi!(mlirValueGetFirstUse(self.0)).ptr.is_null()
    }

    /// Makes every use refer to `other`.
    pub fn replace_with(self, other: Value) {
        if self != other {
            ffi!(mlirValueReplaceAllUsesOfWith(self.0, other.0))
        }
    }
}
