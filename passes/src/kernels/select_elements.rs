//! `metalx-select-elements`: a small private array is indexed only by constants, so that it can be registers.
//!
//! Registers have no addresses, so one run-time index puts a whole array on the stack, which is device memory. A select
//! for each element that the index can reach costs less.
//!
//! ```mlir
//! %v = metalx.load %row[%pivot] : memref<2xf32, "thread"> -> f32
//! // becomes
//! %first = metalx.load %row[0] : memref<2xf32, "thread"> -> f32
//! %second = metalx.load %row[1] : memref<2xf32, "thread"> -> f32
//! %is_second = metalx.within [%pivot - 1] of [1]
//! %v = arith.select %is_second, %second, %first : f32
//! ```

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Op, Pass, Result, Value, ops};

use crate::analysis::code_size::{block_lines, line_limit};
use crate::analysis::kernels;
use crate::target;

pub const PASS: Pass = Pass { name: "metalx-select-elements", summary: "Keep small private arrays in registers", run };

/// The lines for each element that an access can reach: a test, a load, a select and perhaps a store.
const LINES_PER_CHOICE: usize = 4;

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    for kernel in kernels(module) {
        let arrays = kernel.find(ops::Private::is).into_iter().map(|op| op.result(0));
        let small: Vec<Value> =
            arrays.filter(|array| (2..=target.selected_elements).contains(&array.ty().count())).collect();
        if small.is_empty() {
            continue;
        }
        // Only a kernel that holds a loop of the program's can be past the lower limit.
        let lines = block_lines(kernel.body());
        let mut spare_lines = line_limit(&target, lines > line_limit(&target, false)).saturating_sub(lines);
        for array in small {
            let Some(accesses) = indexed_accesses(array) else { continue };
            let choices: usize = accesses.iter().map(|access| reachable(array, &access.indices()[0]).len()).sum();
            let lines = array.ty().count() as usize + LINES_PER_CHOICE * choices;
            if !accesses.is_empty() && lines <= spare_lines {
                spare_lines -= lines;
                initialise(array);
                accesses.into_iter().for_each(|access| replace(array, access));
            }
        }
    }
    Ok(())
}

/// The accesses to `array` whose position is not a constant, if all its uses load or store one element.
fn indexed_accesses(array: Value) -> Option<Vec<Op>> {
    let moves_one = |op: Op| match ops::Store::cast(op) {
        Some(store) => store.values().len() == 1,
        None => ops::Load::is(op) && op.result_count() == 1,
    };
    let is_indexed = |op: &Op| op.indices()[0].as_constant().is_none();
    array.users().all(moves_one).then(|| array.users().filter(is_indexed).collect())
}

/// The elements of `array` that `position` may name, as far as its range and its stride tell. There is at least one.
fn reachable(array: Value, position: &Expr) -> Vec<i64> {
    let (count, (low, high)) = (array.ty().count(), position.range());
    let varying = position - position.offset();
    let stride = (1..=count).rev().find(|&stride| varying.is_multiple_of(stride)).unwrap_or(1);
    let is_reachable = |&element: &i64| (low..=high).contains(&element) && (element - position.offset()) % stride == 0;
    let elements: Vec<i64> = (0..count).filter(is_reachable).collect();
    // Only code that never runs can be wholly out of bounds.
    if elements.is_empty() { vec![0] } else { elements }
}

/// Every reachable element is about to be loaded, whether or not the program has stored it.
fn initialise(array: Value) {
    let after = array.op().and_then(Op::next).expect("the array has uses after it");
    let b = Builder::before(after);
    for element in 0..array.ty().count() {
        ops::Store::build(&b, array, &[element.into()], &[b.zero(array.element())]).finish();
    }
}

fn replace(array: Value, access: Op) {
    let (b, position) = (Builder::before(access), access.indices().remove(0));
    let load = |element: i64| ops::Load::build(&b, array, &[element.into()]).result(array.element());
    let is_at = |element: i64| b.is_zero(&(&position - element));
    let elements = reachable(array, &position);
    if let Some(store) = ops::Store::cast(access) {
        for element in elements {
            let value = b.select(is_at(element), store.values()[0], load(element));
            ops::Store::build(&b, array, &[element.into()], &[value]).finish();
        }
        access.erase();
    } else {
        let choose = |others: Value, &element: &i64| b.select(is_at(element), load(element), others);
        access.replace_with(&[elements[1..].iter().fold(load(elements[0]), choose)]);
    }
}
