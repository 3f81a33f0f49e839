//! Structured control flow on scalars.

use super::Builder;
use crate::index::{Expr, Var};
use crate::ops::scf;
use crate::{Type, Value, types};

impl Builder {
    /// The values of one of two branches. Only that one is built if the condition is constant.
    pub fn if_else(
        &self,
        condition: Value,
        then: impl FnOnce() -> Vec<Value>,
        otherwise: impl FnOnce() -> Vec<Value>,
    ) -> Vec<Value> {
        match condition.constant_int() {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => {
                let then = self.block(&[], scf::Yield::NAME, |_| then());
                let otherwise = self.block(&[], scf::Yield::NAME, |_| otherwise());
                scf::If::build(self, condition, then, otherwise).results(&types(&then.yielded())).results()
            }
        }
    }

    /// Does `then` only if the condition holds.
    pub fn when(&self, condition: Value, then: impl FnOnce()) {
        let then = || {
            then();
            Vec::new()
        };
        self.if_else(condition, then, Vec::new);
    }

    /// A loop over `0..count` that carries values.
    pub fn for_loop(
        &self,
        count: i64,
        initial: &[Value],
        body: impl FnOnce(Expr, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        match count {
            ..=0 => initial.to_vec(),
            1 => body(0.into(), initial),
            _ => self.for_range(&0.into(), &count.into(), initial, body),
        }
    }

    /// A loop over `start..end` that carries values.
    pub fn for_range(
        &self,
        start: &Expr,
        end: &Expr,
        initial: &[Value],
        body: impl FnOnce(Expr, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let [lower, upper, step] = [self.index(start), self.index(end), self.index(&1.into())];
        let arguments = [vec![Type::index()], types(initial)].concat();
        let block = self.block(&arguments, scf::Yield::NAME, |arguments| {
            body(Var::declare(arguments[0], start.range().0, end.range().1 - 1).into(), &arguments[1..])
        });
        scf::For::build(self, lower, upper, step, initial, block).results(&types(initial)).results()
    }

    /// A loop that carries values for as long as `test` holds of them.
    pub fn while_loop(
        &self,
        initial: &[Value],
        test: impl FnOnce(&[Value]) -> Value,
        body: impl FnOnce(&[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let types = types(initial);
        let before = self.block(&types, scf::Condition::NAME, |carried| [&[test(carried)], carried].concat());
        let after = self.block(&types, scf::Yield::NAME, body);
        scf::While::build(self, initial, before, after).results(&types).results()
    }
}
