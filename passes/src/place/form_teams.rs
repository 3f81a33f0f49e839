//! `metalx-form-teams`: every loop-level op, and each loop or branch that suits one, moves into a `metalx.team`.
//!
//! ```mlir
//! %max = metalx.reduce tensor<1000xf32> over [4096] ...
//! %y = metalx.map tensor<1000x4096xf32> (%i, %j) { ... metalx.read %max[%i] ... }
//! // becomes a team for each row:
//! %y = metalx.team of 256 instances [1000] -> tensor<1000x4096xf32> {
//!   %max = metalx.reduce tensor<1000xf32> over [4096] attributes {axes = array<i64: 0>} ...
//!   %0 = metalx.map tensor<1000x4096xf32> attributes {axes = array<i64: 0>} ...
//!   metalx.yield %0
//! }
//! ```
//!
//! A team also records the `threads` of its threadgroups, its `bytes` of traffic and its estimated `nanos`; each op in it
//! the `result_axes` that a team's point fixes. What did not join the kernel before it says why in `apart`.

use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Result, Value, types};

use super::axes::Split;
use super::cluster::Clustering;
use super::cost::Form;
use super::schedule::schedule;
use crate::analysis::{flag_read, inputs, is_control, is_loop_op, main_block, tensor_ops};
use crate::target::machine::{MAX_BUFFERS, SIMD};

pub const PASS: Pass = Pass { name: "metalx-form-teams", summary: "Group ops into kernels, each with its team", run };

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let ops = tensor_ops(block);
    if ops.iter().any(|op| op.is("metalx.team")) {
        return Ok(());
    }
    Error::all(ops.iter().filter(|&&op| is_loop_op(op)).filter_map(|&op| refusal(op)))?;
    for constant in ops.into_iter().rev().filter(|op| op.is("arith.constant")) {
        constant.move_before(block.first().expect("a block ends with a terminator"));
    }
    place(block);
    Ok(())
}

fn refusal(op: Op) -> Option<Error> {
    if op.is("metalx.sort") {
        return Some(Error::at(op, "has no kernel of its own; run the fuse stage first"));
    }
    let buffers = inputs(op).into_iter().filter(|input| input.ty().is_tensor()).count() + op.results().len();
    (buffers > MAX_BUFFERS)
        .then(|| Error::at(op, format!("needs {buffers} buffers at once; the limit is {MAX_BUFFERS}")))
}

fn place(block: Block) {
    let mut clustering = Clustering::of(block);
    let steps = schedule(&mut clustering);
    let end = block.terminator();
    for (nth, &cluster) in steps.iter().flat_map(|step| step.iter().enumerate()) {
        let cluster = &clustering.clusters[cluster];
        let mut ops: Vec<Op> = cluster.units.iter().map(|&unit| clustering.units[unit].op).collect();
        let placed = match &cluster.form {
            Some(form) => {
                if let Some(grid) = &form.grid {
                    ops.sort_by_key(|&op| (!grid.repeated.contains(&op), op != grid.leader));
                    grid.repeated.iter().for_each(|op| op.set_attr("repeated", Attr::unit()));
                    grid.scatters.iter().for_each(|&(op, start)| op.set_attr("start", Attr::int(start)));
                }
                team(&ops, form, nth > 0, end)
            }
            None if ops[0].is("metalx.seed") => {
                let form =
                    Form { size: Some(1), grid: None, split: Split::default(), threads: SIMD, bytes: 4.0, nanos: 0.0 };
                team(&ops, &form, false, end)
            }
            None => {
                flag_read(ops[0]).into_iter().chain([ops[0]]).for_each(|op| op.move_before(end));
                ops[0].blocks().into_iter().filter(|_| is_control(ops[0])).for_each(place);
                ops[0]
            }
        };
        if let Some(reason) = cluster.apart.filter(|_| cluster.form.is_some() || is_control(placed)) {
            placed.set_attr("apart", Attr::string(reason));
        }
    }
    if let Some(flag) = flag_read(end) {
        flag.move_before(end);
    }
}

fn team(ops: &[Op], form: &Form, beside: bool, end: Op) -> Op {
    let b = Builder::before(end);
    let body = Block::new(&[], ops[0].location());
    ops.iter().flat_map(|&op| flag_read(op).into_iter().chain([op])).for_each(|op| body.append(op));
    let axes = |axes: Option<&Vec<usize>>| Attr::axes(axes.map_or(&[], Vec::as_slice));
    for op in tensor_ops(body).into_iter().filter(|&op| is_loop_op(op) || is_control(op)) {
        if form.split.op_axes.contains_key(&op) {
            op.set_attr("axes", axes(form.split.op_axes.get(&op)));
        }
        if op.results().iter().any(|result| form.split.value_axes.contains_key(result)) {
            op.set_attr(
                "result_axes",
                Attr::array(op.results().iter().map(|result| axes(form.split.value_axes.get(result)))),
            );
        }
    }
    let outer_uses = |result: Value| {
        result.uses().into_iter().filter(|(user, _)| user.ancestor_in(body).is_none()).collect::<Vec<_>>()
    };
    let mut results: Vec<_> =
        ops.iter().flat_map(|op| op.results()).map(|result| (result, outer_uses(result))).collect();
    results.retain(|(_, uses)| !uses.is_empty());
    let values: Vec<Value> = results.iter().map(|result| result.0).collect();
    let team = b.located(ops[0].location(), || {
        b.inside(body, || b.op("metalx.yield").operands(&values).build());
        let team = b.op("metalx.team").results(&types(&values)).region(body);
        let team =
            team.ints("instances", &form.split.sizes).flag("beside", beside).attr("threads", Attr::int(form.threads));
        team.attr("bytes", Attr::int(form.bytes as i64)).attr("nanos", Attr::int(form.nanos as i64)).build()
    });
    if let Some(size) = form.size {
        team.set_attr("size", Attr::int(size));
    }
    for ((_, uses), result) in results.into_iter().zip(team.results()) {
        uses.into_iter().for_each(|(user, operand)| user.set_operand(operand, result));
    }
    team
}
