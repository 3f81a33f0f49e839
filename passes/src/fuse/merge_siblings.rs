//! `metalx-merge-siblings`: independent reductions over one domain that read the same tensor become one, with all
//! their results, so the data is read once.

use metalx_dialect::{Block, Builder, Op, Pass, Result, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{consumed_operands, inputs, is_control, main_block};
use crate::rewrite::{Inliner, Verbatim};

pub const PASS: Pass = Pass { name: "metalx-merge-siblings", summary: "Merge reductions of the same data", run };

/// The most results of a merged reduction.
const MAX_RESULTS: usize = 6;
/// The points up to which a commutative reduction loses nothing by keeping to the order of its sibling.
const SMALL: i64 = 1 << 16;
/// How many ops apart siblings may be, which keeps the pass linear.
const REACH: usize = 256;

fn run(module: Op) -> Result {
    merge_in(main_block(module)?);
    Ok(())
}

fn merge_in(block: Block) {
    let ops = block.ops();
    // Ops are ordered by their first positions; a merged one takes that of the sibling that it replaces.
    let mut positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    let mut latest: FxHashMap<(Value, Vec<i64>, Vec<i64>), Op> = FxHashMap::default();
    for (position, mut op) in ops.into_iter().enumerate() {
        if is_control(op) {
            op.blocks().into_iter().for_each(merge_in);
        }
        if !op.is("metalx.reduce") || op.flag("lanewise") {
            continue;
        }
        let (shape, over) = (op.result(0).shape(), op.ints("over"));
        let points: i64 = op.domain().iter().product();
        let mut data = inputs(op);
        data.retain(|input| input.ty().is_tensor() && (input.ty().count() * 8 >= points || points <= SMALL));
        let siblings = data.iter().filter_map(|&tensor| latest.get(&(tensor, shape.clone(), over.clone())).copied());
        let meeting =
            siblings.filter(|&first| !first.is_erased() && position - positions[&first] <= REACH).find_map(|first| {
                let alike = first.flag("commutative") == op.flag("commutative") || points <= SMALL;
                let fits = first.results().len() + op.results().len() <= MAX_RESULTS;
                (alike && fits).then(|| Some((first, meeting_place(first, op, block, &positions)?))).flatten()
            });
        if let Some((first, place)) = meeting {
            op = merge(first, op, place);
            positions.insert(op, positions[&place]);
        }
        latest.extend(data.into_iter().map(|tensor| ((tensor, shape.clone(), over.clone()), op)));
    }
}

/// Where both can be computed: at `first` if the inputs of `second` are there, else at `second` if `first` can wait.
fn meeting_place(first: Op, second: Op, block: Block, positions: &FxHashMap<Op, usize>) -> Option<Op> {
    let position = |op: Op| op.ancestor_in(block).and_then(|op| positions.get(&op).copied());
    let (start, end) = (position(first), position(second));
    if inputs(second).into_iter().filter_map(Value::op).all(|producer| position(producer) < start) {
        return Some(first);
    }
    let is_waited_for = first.results().into_iter().flat_map(Value::users).any(|user| position(user) <= end);
    let mut uses = inputs(first).into_iter().filter(|input| input.ty().is_tensor()).flat_map(Value::uses);
    let is_overwritten = uses.any(|(user, operand)| consumed_operands(user).contains(&operand) && position(user) < end);
    (!is_waited_for && !is_overwritten).then_some(second)
}

fn merge(first: Op, second: Op, place: Op) -> Op {
    let b = Builder::before(place);
    let (copy, count) = (Verbatim(&b), first.results().len());
    let both = |region: usize, domain: &[i64]| {
        b.body(domain, |index| [first, second].iter().flat_map(|op| copy.body(op.body(region), index)).collect())
    };
    let types = [first.result_types(), second.result_types()].concat();
    let combiner = b.combiner(&types.iter().copied().map(Type::element).collect::<Vec<_>>(), |left, right| {
        let early = copy.combine(first.body(2), &left[..count], &right[..count]);
        [early, copy.combine(second.body(2), &left[count..], &right[count..])].concat()
    });
    let regions = [both(0, &first.domain()), both(1, &types[0].shape()), combiner];
    let merged = b.op("metalx.reduce").results(&types).ints("over", &first.ints("over")).regions(regions);
    let merged = merged.flag("commutative", first.flag("commutative") && second.flag("commutative")).build();
    first.replace_with(&merged.results()[..count]);
    second.replace_with(&merged.results()[count..]);
    merged
}
