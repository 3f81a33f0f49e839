//! Whether a module is at the level that a stage takes.
//!
//! The passes run in other people's pipelines, so none may assume that the stage before it has run. A module that is
//! not far enough is refused, with the op that shows it and the pass to run. One that is past a stage is left as it is,
//! so that running a stage twice does no harm.
//!
//! The level is read off the ops of `main`. It is not recorded anywhere, so it cannot be out of date.

use std::ops::RangeInclusive;

use metalx_dialect::ops::{self, ControlOp, LoopOp, Team, annotations, arith, complex, func, scf, ub};
use metalx_dialect::{Error, Op, Result, Value};

use crate::analysis::{main_function, tensor_ops};

/// How far a module has been lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// StableHLO, or another producer's ops.
    Input,
    /// Loop-level ops on tensors.
    Loops,
    /// The same, each in a team.
    Placed,
    /// Teams, and host code on memory.
    Planned,
    /// Kernels, and host code that dispatches them.
    Kernels,
}

impl Level {
    /// What is wrong with an op that is at this level, for a later stage, and the way out.
    fn shortfall(self) -> &'static str {
        match self {
            Level::Input => "is not a loop-level op; run --metalx-convert-to-loops, of the stage --metalx-loops, first",
            Level::Loops => "is in no team; run --metalx-form-teams, of the stage --metalx-place, first",
            Level::Placed => "has no memory yet; run --metalx-assign-memory, of the stage --metalx-plan, first",
            Level::Planned | Level::Kernels => {
                "is not a kernel yet; run --metalx-lower-teams, of the stage --metalx-kernels, first"
            }
        }
    }
}

/// Whether a stage that `takes` these levels has anything to do in `module`. It fails if the module is not that far.
pub fn is_due(module: Op, takes: &RangeInclusive<Level>) -> Result<bool> {
    // Without `main` there may still be kernels to work on. A pass that needs the function says so itself.
    let Ok(function) = main_function(module) else { return Ok(true) };
    let is_converted = annotations::SIGNATURE.is_on(function);
    if *takes.end() == Level::Input {
        return Ok(!is_converted);
    }

    let ops = tensor_ops(function.body(0));
    let lagging = ops.iter().map(|&op| (*levels(op).end(), op)).min_by_key(|&(level, _)| level);
    if let Some((level, op)) = lagging.filter(|(level, _)| level < takes.start()) {
        return Err(Error::at(op, level.shortfall()));
    }
    Ok(ops.iter().all(|&op| levels(op).start() <= takes.end()))
}

/// The levels at which `op` may be in `main`, outside the scalar regions of loop-level ops.
fn levels(op: Op) -> RangeInclusive<Level> {
    let has = |values: Vec<Value>, kind: fn(metalx_dialect::Type) -> bool| values.iter().any(|value| kind(value.ty()));
    let any = Level::Input..=Level::Kernels;
    if LoopOp::is(op) || ops::Seed::is(op) {
        // An op without elements needs no kernel, so it may stay outside the teams.
        let needs_team = op.result(0).ty().count() > 0 && Team::around(op).is_none();
        return if needs_team { Level::Input..=Level::Loops } else { any };
    }
    if ControlOp::is(op) {
        return if Team::around(op).is_some() { any } else { Level::Loops..=Level::Placed };
    }
    match op.name() {
        Team::NAME if op.result_count() > 0 => Level::Placed..=Level::Placed,
        Team::NAME => Level::Placed..=Level::Planned,
        ops::Alloc::NAME | ops::Data::NAME | ops::View::NAME | ops::Flag::NAME => Level::Planned..=Level::Kernels,
        ops::Dispatch::NAME => Level::Kernels..=Level::Kernels,
        ops::HostCall::NAME | ops::CustomKernel::NAME | func::Return::NAME => {
            let values = || [op.operands(), op.results()].concat();
            if has(values(), |ty| ty.is_tensor()) {
                Level::Input..=Level::Placed
            } else if has(values(), |ty| ty.is_memory()) {
                Level::Planned..=Level::Kernels
            } else {
                any
            }
        }
        // The host's own control flow carries nothing. With results it is another producer's.
        scf::For::NAME | scf::While::NAME | scf::If::NAME if op.result_count() == 0 => any,
        scf::Yield::NAME | scf::Condition::NAME => any,
        // Upstream's passes move constants out of scalar regions, to the top of the function.
        arith::Constant::NAME | complex::Constant::NAME | ub::Poison::NAME => any,
        _ if ops::AnyOp::cast(op).is_some() => any,
        _ => Level::Input..=Level::Input,
    }
}
