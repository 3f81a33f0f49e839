//! `metalx-from-linalg`: the way into the loops stage for a compiler that is at `linalg` on tensors.
//!
//! ```mlir
//! %y = linalg.generic {indexing_maps = [#transposed, #identity], iterator_types = ["parallel", "parallel"]}
//!     ins(%x : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>) {
//! ^bb0(%in: f32, %out: f32):
//!   linalg.yield %in : f32
//! } -> tensor<3x2xf32>
//! // becomes
//! %y = metalx.map tensor<3x2xf32> (%i, %j) {
//!   %v = metalx.read %x[%j, %i] : tensor<2x3xf32>
//!   metalx.yield %v : f32
//! }
//! ```
//!
//! Named ops must have been made generic, as the pipeline `linalg-to-metal` does with upstream's pass.

mod generic;
mod scalars;
mod tensors;

use std::cell::RefCell;

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Error, Op, Pass, Result, Type, Value};
use rustc_hash::FxHashMap;

use super::convert::lowered_main;
use crate::analysis::main_function;
use crate::normalize::type_problem;
use crate::rewrite::erase_dead;
use scalars::{Scalars, lowered_type};

pub const PASS: Pass =
    Pass { name: "metalx-from-linalg", summary: "Turn linalg.generic and tensor ops into loop-level ops", run };

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    check(function)?;
    let old = function.body(0);

    let cx = Import { b: Builder::before(function), tensors: Default::default(), errors: Default::default() };
    let new = lowered_main(&cx.b, function, |arguments| {
        cx.tensors.borrow_mut().extend(old.arguments().into_iter().zip(arguments.iter().copied()));
        // Scalar ops are built where something uses them.
        for op in old.ops().into_iter().filter(|op| op.result_types().iter().any(|ty| ty.is_tensor())) {
            let results = cx.b.located(op.location().named(op.name()), || cx.op(op));
            cx.tensors.borrow_mut().extend(op.results().into_iter().zip(results));
        }
        old.yielded().into_iter().map(|value| cx.tensor(value)).collect()
    });

    module.body(0).ops().into_iter().filter(|&op| op.is("func.func") && op != new).for_each(Op::erase);
    erase_dead(new.body(0));
    Error::all(cx.errors.take())
}

/// Refuses, all at once, the ops and types that have no translation.
fn check(function: Op) -> Result {
    let body = function.body(0);
    let interface = body.arguments().into_iter().chain(body.yielded()).filter_map(|value| type_problem(value.ty()));
    let problems = function.walk().into_iter().filter_map(|op| {
        let known =
            matches!(op.name(), "func.return" | "linalg.generic" | "linalg.index" | "linalg.yield" | "scf.yield")
                || op.is("scf.if") && op.parent() != Some(function)
                || tensors::NAMES.contains(&op.name())
                || scalars::is_arithmetic(op);
        let problem = match op.name() {
            "func.call" => Some("is a call: inline it first".to_owned()),
            _ if !known => Some("cannot enter at the loops stage: make it linalg.generic or tensor ops".to_owned()),
            _ if op.operands().iter().any(|value| value.ty().is_memory()) => Some("is not on tensors".to_owned()),
            _ => op.result_types().into_iter().find_map(|ty| type_problem(as_tensor(ty))),
        };
        problem.map(|problem| Error::at(op, problem))
    });
    Error::all(interface.map(|problem| Error::at(function, problem)).chain(problems))
}

/// A tensor that can be compiled if and only if `ty` can.
fn as_tensor(ty: Type) -> Type {
    match ty {
        _ if ty.is_tensor() && ty.is_static() => Type::tensor(&ty.shape(), lowered_type(ty.element())),
        _ if ty.is_index() || ty.is_integer() || ty.part().is_float() => Type::tensor(&[], lowered_type(ty)),
        _ => ty,
    }
}

/// Builds the new function, and knows what stands for each tensor of the old one.
struct Import {
    b: Builder,
    tensors: RefCell<FxHashMap<Value, Value>>,
    errors: RefCell<Vec<Error>>,
}

impl Import {
    fn tensor(&self, old: Value) -> Value {
        self.tensors.borrow()[&old]
    }

    /// One element of an old tensor; or an old scalar from outside any body.
    fn read(&self, old: Value, index: &[Expr]) -> Value {
        if old.ty().is_tensor() { self.b.read(self.tensor(old), index) } else { Scalars::new(self, &[]).get(old) }
    }

    /// Records why `op` cannot be lowered, and gives stand-ins for its results so that other problems are found too.
    fn refuse(&self, op: Op, why: &str) -> Vec<Value> {
        self.errors.borrow_mut().push(Error::at(op, why));
        self.zeros(op)
    }

    fn zeros(&self, op: Op) -> Vec<Value> {
        let zeros = |result: Value| self.b.map(&result.shape(), |_| self.b.zero(lowered_type(result.element())));
        op.results().into_iter().map(zeros).collect()
    }

    fn op(&self, op: Op) -> Vec<Value> {
        match op.name() {
            _ if op.is("tensor.empty") || op.result_types().iter().all(|ty| ty.count() == 0) => self.zeros(op),
            _ if op.walk().into_iter().any(|inner| inner.result_types().iter().any(|ty| ty.is_tensor())) => {
                self.refuse(op, "makes tensors inside its body")
            }
            "linalg.generic" => generic::lower(self, op),
            _ => tensors::lower(self, op),
        }
    }
}
