//! The units of a block, and what ties them to each other.

use metalx_dialect::{Block, Value};
use rustc_hash::FxHashMap;

use super::candidate::UseCounts;
use super::unit::Unit;
use crate::analysis::inputs;
use crate::target::Target;

/// Units are named by their positions in `units`, which are in the program's order.
pub struct Dependencies {
    pub units: Vec<Unit>,
    /// For each unit, those that must run before it.
    pub needs: Vec<Vec<usize>>,
    /// For each unit, the latest earlier reader of each of its large inputs.
    pub siblings: Vec<Vec<usize>>,
    pub uses: UseCounts,
}

impl Dependencies {
    pub fn of(target: &Target, block: Block) -> Dependencies {
        let units: Vec<Unit> =
            block.ops().into_iter().filter(|&op| Unit::is_unit(op)).map(|op| Unit::new(target, op)).collect();
        let mut uses = UseCounts::default();
        let used = units.iter().flat_map(|unit| unit.inputs.iter().copied()).chain(inputs(block.terminator()));
        used.for_each(|value| *uses.entry(value).or_default() += 1);

        let (mut needs, mut siblings) = (Vec::new(), Vec::new());
        let mut producers: FxHashMap<Value, usize> = FxHashMap::default();
        let mut readers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        let mut last_effect = None;
        for (number, unit) in units.iter().enumerate() {
            // A unit comes after what computes its inputs, after what reads a tensor that it overwrites, and, if it
            // has a side effect, after the one before.
            let mut earlier: Vec<usize> =
                unit.inputs.iter().filter_map(|input| producers.get(input).copied()).collect();
            earlier.extend(unit.consumed.iter().filter_map(|tensor| readers.get(tensor)).flatten());
            if unit.has_effect() {
                earlier.extend(last_effect.replace(number));
            }
            needs.push(earlier);

            // A large input is worth reading once instead of twice.
            let large_inputs = unit.inputs.iter().filter(|input| input.ty().bytes() >= target.uncached_tensor_bytes);
            siblings.push(large_inputs.filter_map(|input| readers.get(input)?.last().copied()).collect());

            producers.extend(unit.op.results().into_iter().map(|result| (result, number)));
            unit.inputs.iter().for_each(|&input| readers.entry(input).or_default().push(number));
        }
        Dependencies { units, needs, siblings, uses }
    }
}
