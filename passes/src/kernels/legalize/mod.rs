//! `metalx-legalize-scalars` rewrites each scalar op that has no single right expression in MSL. No value changes its type.
//!
//! ```mlir
//! %sum = arith.addf %x, %y : bf16
//! ```
//! becomes
//! ```mlir
//! %0 = metalx.call "mx_f32_from_bf16"(%x) : (bf16) -> f32
//! %1 = metalx.call "mx_f32_from_bf16"(%y) : (bf16) -> f32
//! %2 = arith.addf %0, %1 : f32
//! %sum = metalx.call "mx_bf16_from_f32"(%2) : (f32) -> bf16
//! ```
//!
//! What is left: constants, selects and bit casts of any type; `f32` arithmetic, and its conversions to and from `f16`
//! and integers of 32 and 64 bits; arithmetic on those integers; bitwise and unsigned ops on narrower ones; making and
//! splitting complex numbers; 32-bit shuffles; and calls.

mod build;
mod float;
mod integer;

use metalx_dialect::{Block, Builder, Error, Op, Pass, Result, Type, Value};

use crate::analysis::kernels;
use crate::rewrite::erase_dead;

pub const PASS: Pass = Pass {
    name: "metalx-legalize-scalars",
    summary: "Rewrite the scalar ops that MSL lacks or defines otherwise",
    run,
};

/// A rewrite may leave ops for the next round: complex to real, real to `f32`, `f32` to a call.
const MOST_ROUNDS: usize = 8;

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        if (0..MOST_ROUNDS).all(|_| rewrite_block(kernel.body(0))) {
            return Err(Error::at(kernel, "has scalar ops that do not reduce to MSL, which is a bug to report"));
        }
        erase_dead(kernel.body(0));
    }
    Ok(())
}

/// One round, which says whether it changed anything.
fn rewrite_block(block: Block) -> bool {
    let Some(first) = block.first() else { return false };
    let b = Builder::before(first);
    let mut changed = false;
    for op in block.ops() {
        for inner in op.blocks() {
            changed |= rewrite_block(inner);
        }
        b.move_before(op);
        if let Some(value) = rewrite(&b, op) {
            op.replace_with(&[value]);
            changed = true;
        }
    }
    changed
}

fn rewrite(b: &Builder, op: Op) -> Option<Value> {
    match op.name().split_once('.')? {
        ("metalx", "shuffle") => shuffle(b, op),
        ("complex", name) => complex(b, op, name),
        ("arith", "constant" | "select" | "bitcast") => None,
        ("arith" | "math", name) if op.operand(0).ty().is_float() || op.result(0).ty().is_float() => {
            float::rewrite(b, op, name)
        }
        ("arith" | "math", name) => integer::rewrite(b, op, name),
        _ => None,
    }
}

fn complex(b: &Builder, op: Op, name: &str) -> Option<Value> {
    let operand = |position| b.parts(op.operand(position));
    let partwise = |name| {
        let (x, y) = (operand(0), operand(1));
        [0, 1].map(|part| b.apply(name, &[x[part], y[part]]))
    };
    let result = match name {
        "constant" => {
            let values = op.attr("value")?.as_array()?;
            [b.constant(values[0]), b.constant(values[1])]
        }
        "add" => partwise("arith.addf"),
        "sub" => partwise("arith.subf"),
        "neg" => operand(0).map(|part| b.apply("arith.negf", &[part])),
        "mul" => {
            let (x, y) = (operand(0), operand(1));
            let product = |i: usize, j: usize| b.apply("arith.mulf", &[x[i], y[j]]);
            let real = b.apply("arith.subf", &[product(0, 0), product(1, 1)]);
            [real, b.apply("arith.addf", &[product(0, 1), product(1, 0)])]
        }
        _ => return None,
    };
    Some(b.complex(result))
}

/// MSL shuffles neither booleans nor 64-bit values, so every type goes as 32-bit words.
fn shuffle(b: &Builder, op: Op) -> Option<Value> {
    let (value, word) = (op.operand(0), Type::int(32));
    let ty = value.ty();
    let moved = |part: Value| b.op(op.name()).attrs(op.attrs()).operands(&[part, op.operand(1)]).result(part.ty());
    Some(match ty {
        _ if ty.is_f32() || ty == word => return None,
        _ if ty.is_complex() => b.complex(b.parts(value).map(moved)),
        _ if ty.is_index() => b.cast("arith.index_cast", moved(b.cast("arith.index_cast", value, Type::int(64))), ty),
        _ if ty.is_float() => b.cast("arith.bitcast", moved(b.cast("arith.bitcast", value, Type::int(ty.bits()))), ty),
        _ if ty.bits() < 32 => b.cast("arith.trunci", moved(b.cast("arith.extui", value, word)), ty),
        _ => {
            let half = b.int(ty, 32);
            let halves = [value, b.apply("arith.shrui", &[value, half])];
            let [low, high] = halves.map(|part| b.cast("arith.extui", moved(b.cast("arith.trunci", part, word)), ty));
            b.or(low, b.apply("arith.shli", &[high, half]))
        }
    })
}
