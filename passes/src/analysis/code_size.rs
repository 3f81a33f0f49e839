//! Estimates of the lines of MSL that ops become, by which every stage keeps kernels within the target's limit.
//!
//! The stages before lowering plan for the *shortest* form of each op, with nothing unrolled that need not be.
//! `metalx-lower-teams` unrolls as far as the limit then allows.

use metalx_dialect::ops::{self, arith, complex, scf};
use metalx_dialect::{Block, Op, Value};

use super::bundled_axis;
use super::forms::matrix_shape;
use crate::target::Target;

/// The lines around the body of any op: its loop, its guard and a barrier.
const FRAME_LINES: usize = 8;
/// The lines for each result and each input: a parameter, an array or a store.
const TENSOR_LINES: usize = 3;
/// The copies of the combiner in a reduction: one in the loop, five shuffles in a SIMD group, four among 16 of those.
const REDUCTION_STEPS: usize = 10;
/// Those in a scan: five shuffles, one for each of 16 SIMD groups, and three around them.
const SCAN_STEPS: usize = 24;
/// The lines of a tiled product's own loops and matrix instructions.
const TILE_LINES: usize = 400;
/// The copies of a tiled product's body. A thread fetches up to 16 elements of each factor, before the loop and in it,
/// and takes about half of the body for each.
const TILE_BODY_COPIES: usize = 32;
/// The copies of an epilogue after a tiled product, one for each element of a wide store.
const TILE_EPILOGUE_COPIES: usize = 4;

/// The lines that a scalar op or an op of a kernel becomes, without those of the ops inside it.
pub fn own_lines(op: Op) -> usize {
    let is_narrow = |value: Value| !value.ty().is_bool() && !value.ty().is_memory() && value.ty().bits() < 32;
    match op.name() {
        arith::Constant::NAME | scf::Condition::NAME | ops::Yield::NAME => 0,
        // An assignment for each value.
        scf::Yield::NAME => op.operand_count(),
        // The braces, an `else` or a `break`, and a variable for each result.
        scf::If::NAME | scf::For::NAME | scf::While::NAME => 3 + op.result_count(),
        ops::MatrixLoad::NAME | ops::MatrixMultiply::NAME => 2,
        ops::AtomicUpdate::NAME => 8,
        // The support library has these for `complex<f32>` only.
        complex::Add::NAME | complex::Sub::NAME | complex::Mul::NAME if op.result(0).ty().bits() > 64 => 7,
        complex::Neg::NAME => 3,
        // Any type but a word is taken apart, and put together again.
        ops::Shuffle::NAME => match op.result(0).ty().bits() {
            32 => 1,
            ..32 => 5,
            bits => bits as usize / 4,
        },
        ops::Store::NAME | arith::Select::NAME | arith::Bitcast::NAME | arith::ExtF::NAME => 1,
        // Each operand is widened, and the result narrowed.
        _ if op.operands().into_iter().any(is_narrow) => op.operand_count() + 2,
        _ => 1,
    }
}

/// The lines of all the ops in `block`.
pub fn block_lines(block: Block) -> usize {
    block.walk().into_iter().map(own_lines).sum()
}

fn is_tiled(target: &Target, op: Op) -> bool {
    ops::Attention::is(op) || matrix_shape(target, op).is_some()
}

/// How often the body of a loop-level op is emitted, at the least.
pub fn body_copies(target: &Target, op: Op) -> usize {
    if is_tiled(target, op) { TILE_BODY_COPIES } else { 1 }
}

/// How often the ops of an epilogue are emitted after `main_op`, at the least.
pub fn epilogue_copies(target: &Target, main_op: Op) -> usize {
    match bundled_axis(main_op) {
        Some(axis) => main_op.domain()[axis].max(1) as usize,
        None if is_tiled(target, main_op) => TILE_EPILOGUE_COPIES,
        None => 1,
    }
}

/// The lines of the shortest form of a loop-level op, without those of its body.
pub fn lines_around_body(target: &Target, op: Op) -> usize {
    let results = op.result_count();
    // Each step shuffles every result, and may select between two orders.
    let shuffles: usize =
        op.result_types().iter().map(|ty| if ty.bits() == 32 { 3 } else { 2 + ty.bits().max(20) as usize / 4 }).sum();
    let other_regions: usize = op.blocks().into_iter().skip(1).map(block_lines).sum();
    let own = match op.name() {
        _ if is_tiled(target, op) => TILE_LINES,
        ops::Reduce::NAME | ops::Contract::NAME => REDUCTION_STEPS * (shuffles + other_regions),
        ops::Scan::NAME => SCAN_STEPS * (shuffles + other_regions),
        _ => other_regions,
    };
    FRAME_LINES + own + TENSOR_LINES * results * epilogue_copies(target, op)
}

/// The lines of the shortest form of a loop-level op.
pub fn least_lines(target: &Target, op: Op) -> usize {
    let reads = op.find(ops::Read::is).len();
    lines_around_body(target, op) + body_copies(target, op) * block_lines(op.body(0)) + reads
}

/// The most lines that a kernel's ops may be estimated at. The target's limit also covers the kernel's signature and
/// comments, and what the estimates miss.
pub fn line_limit(target: &Target, has_loop: bool) -> usize {
    let limit = if has_loop { target.max_loop_kernel_lines } else { target.max_kernel_lines };
    limit - limit / 8
}
