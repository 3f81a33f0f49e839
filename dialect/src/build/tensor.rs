//! Loop-level ops, and control flow on tensors.

use super::Builder;
use crate::index::{Expr, Var, flatten};
use crate::{Block, Type, Value, ops, types};

impl Builder {
    /// The body of a loop-level op: a block with an index for each axis of `domain`.
    pub fn body(&self, domain: &[i64], build: impl FnOnce(&[Expr]) -> Vec<Value>) -> Block {
        self.block(&vec![Type::index(); domain.len()], ops::Yield::NAME, |arguments| {
            let index = arguments.iter().zip(domain).map(|(&value, size)| Var::declare(value, 0, size - 1).into());
            build(&index.collect::<Vec<Expr>>())
        })
    }

    /// A combiner or comparator: a block with a left and a right scalar of each type.
    pub fn combiner(&self, types: &[Type], build: impl FnOnce(&[Value], &[Value]) -> Vec<Value>) -> Block {
        self.block(&types.repeat(2), ops::Yield::NAME, |both| build(&both[..types.len()], &both[types.len()..]))
    }

    /// Tensors of one shape, given element by element.
    pub fn map_many(&self, shape: &[i64], build: impl FnOnce(&[Expr]) -> Vec<Value>) -> Vec<Value> {
        let body = self.body(shape, build);
        let types: Vec<Type> = body.yielded().iter().map(|value| Type::tensor(shape, value.ty())).collect();
        ops::Map::build(self, body).results(&types).results()
    }

    /// A tensor, given element by element.
    pub fn map(&self, shape: &[i64], build: impl FnOnce(&[Expr]) -> Value) -> Value {
        self.map_many(shape, |index| vec![build(index)])[0]
    }

    /// A loop of `trips` trips that carries tensors.
    pub fn tensor_for(&self, trips: i64, inits: &[Value], body: impl FnOnce(Expr, &[Value]) -> Vec<Value>) -> ops::For {
        let carried = types(inits);
        let block = self.block(&[&[Type::index()], &carried[..]].concat(), ops::Carry::NAME, |arguments| {
            body(Var::declare(arguments[0], 0, trips - 1).into(), &arguments[1..])
        });
        ops::For::build(self, trips, inits, block).results(&carried)
    }

    /// A loop that carries tensors for as long as `test` gives a `tensor<i1>` that is true.
    pub fn tensor_while(
        &self,
        inits: &[Value],
        test: impl FnOnce(&[Value]) -> Value,
        body: impl FnOnce(&[Value]) -> Vec<Value>,
    ) -> ops::While {
        let carried = types(inits);
        let test = self.block(&carried, ops::Condition::NAME, |arguments| vec![test(arguments)]);
        ops::While::build(self, inits, test, self.block(&carried, ops::Carry::NAME, body)).results(&carried)
    }

    /// The tensors of one of two branches, as a `tensor<i1>` decides.
    pub fn tensor_if(
        &self,
        flag: Value,
        then: impl FnOnce() -> Vec<Value>,
        otherwise: impl FnOnce() -> Vec<Value>,
    ) -> ops::If {
        let then = self.block(&[], ops::Carry::NAME, |_| then());
        let otherwise = self.block(&[], ops::Carry::NAME, |_| otherwise());
        ops::If::build(self, flag, then, otherwise).results(&types(&then.yielded()))
    }

    /// One element of a tensor.
    pub fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        // Only code that never runs can read an empty tensor.
        if tensor.ty().count() == 0 {
            return self.zero(tensor.element());
        }
        let known = tensor.constant().and_then(|constant| {
            let position = if constant.is_splat() { 0 } else { flatten(index, &tensor.shape()).as_constant()? };
            self.constant_element(constant, position)
        });
        known.unwrap_or_else(|| ops::Read::build(self, tensor, index).value(tensor.element()))
    }
}
