//! Expands `interpreter.run_parallel` over one process into a call. This runs before inlining, which would remove the
//! functions that it names.
//!
//! Each function of its `infeed` is called first, and hands its results to the host's queue.

use metalx_dialect::ops::interpreter::RunParallel;
use metalx_dialect::ops::{FromAttr, Reading, func, stablehlo};
use metalx_dialect::{Op, Pass, Result, Value};

use super::dsl::{self, Tensor};
use super::rewrite::{Expansion, Functions, functions, require, rewrite};

pub const PASS: Pass =
    Pass { name: "metalx-one-process", summary: "Call the one program of an interpreter.run_parallel", run };

/// The custom call that adds its operands to the queue from which `infeed` takes.
pub const ENQUEUE: &str = "interpreter.enqueue";

fn run(module: Op) -> Result {
    let functions = functions(module);
    rewrite(module, RunParallel::is, |op, operands| {
        run_alone(RunParallel::cast(op).expect("it was chosen"), operands, &functions)
    })
}

fn run_alone(op: RunParallel, operands: &[Tensor], functions: &Functions) -> Expansion {
    let grid: Reading<Vec<Vec<String>>> = op.programs().into_iter().map(FromAttr::from_attr).collect();
    let programs = grid.map_err(|cause| format!("needs a grid of functions as its programs: {cause}"))?.concat();
    require(programs.len() == 1, &format!("runs {} processes, and metalx runs on one device", programs.len()))?;
    let b = dsl::builder();
    let call = |name: &str, operands: &[Value]| {
        let function = functions.get(name).ok_or_else(|| format!("names @{name}, which is not a function"))?;
        let (_, results) = function.function_type().signature();
        Reading::Ok(func::Call::build(&b, name, operands).results(&results).op().results())
    };
    for source in op.infeed().unwrap_or_default() {
        stablehlo::CustomCall::build(&b, &call(&source, &[])?, ENQUEUE).has_side_effect(true).finish();
    }
    Ok(dsl::tensors(&call(&programs[0], &dsl::values(operands))?))
}
