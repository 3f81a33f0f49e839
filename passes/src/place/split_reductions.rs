//! `metalx-split-reductions`: a long reduction with too few results to fill the GPU becomes two.
//!
//! Threadgroups cannot wait for each other, so the first gives a partial result for each stretch of the values, and
//! the second, in a later dispatch, combines those.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Builder, Op, Pass, Result, Type, Value};

use crate::analysis::forms::matrix_shape;
use crate::analysis::{Body, Reduction, main_block, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::util::{ceil_div, power_below};

pub const PASS: Pass = Pass { name: "metalx-split-reductions", summary: "Split long reductions with few results", run };

/// The threadgroups that keep a large GPU busy; a quarter as many are not worth a second dispatch.
const WANTED_GROUPS: i64 = 1024;
/// The fewest values that are worth a threadgroup.
const VALUES_PER_GROUP: i64 = 4096;
/// The values up to which one threadgroup is quicker than a second dispatch.
const ONE_GROUP: i64 = 32768;
/// The values up to which a reduction takes about as long as a dispatch.
const SHORT: f64 = 4e6;
/// The results that a threadgroup computes side by side when they are neighbours in memory: least, and usual.
const COLUMNS_PER_GROUP: (i64, i64) = (32, 128);

fn run(module: Op) -> Result {
    for reduction in tensor_ops(main_block(module)?).into_iter().filter_map(Reduction::of) {
        let op = reduction.0;
        if op.flag("lanewise") || matrix_shape(op).is_some() || reduction.length() < 256 {
            continue;
        }
        let (results, rank) = (op.result(0).ty().count(), op.result(0).shape().len());
        let body = Body::of(op);
        let by_columns = body.main_axis().is_some_and(|axis| axis < rank);
        let per_group = |columns: i64| if by_columns { columns.min(results) } else { 1 };
        let (least, usual) = (per_group(COLUMNS_PER_GROUP.0), per_group(COLUMNS_PER_GROUP.1));
        if results == 0 || results / least >= WANTED_GROUPS / 4 || reduction.length() * least <= ONE_GROUP {
            continue;
        }
        let parts =
            ceil_div(WANTED_GROUPS, ceil_div(results, usual)).min(reduction.length() * usual / VALUES_PER_GROUP);
        // Where a dispatch is most of the time, fewer parts let the next kernel combine them itself.
        let parts = if body.points() < SHORT { parts.min(ceil_div(WANTED_GROUPS / 4, results / least)) } else { parts };
        if parts > 1 {
            let length = reduction.length();
            let stretch = row_length(&body, length, parts)
                .filter(|_| !by_columns)
                .unwrap_or_else(|| stretch_length(length, parts));
            op.replace_with(&split(reduction, stretch, by_columns));
        }
    }
    Ok(())
}

/// A length near `length / parts` that covers whole rows of what is read, so that the first reduction can share its
/// teams with the op that computes those rows.
fn row_length(body: &Body, length: i64, parts: i64) -> Option<i64> {
    let shape = body.reads.iter().map(|read| read.tensor.ty()).max_by_key(|ty| ty.count())?.shape();
    let rows = (1..shape.len()).map(|axis| shape[axis..].iter().product::<i64>());
    rows.filter(|&row| row < length && length % row == 0)
        .find(|&row| (length / parts / 4..=length / parts * 2).contains(&row))
}

/// A length near `length / parts`: a divisor, which needs no guard, if there is a round one.
fn stretch_length(length: i64, parts: i64) -> i64 {
    let exact = (ceil_div(parts, 2)..=parts * 3 / 2)
        .filter(|&count| count > 1 && length % count == 0)
        .map(|count| length / count);
    let roundest = exact.max_by_key(|&stretch| (stretch.trailing_zeros().min(10), -(stretch - length / parts).abs()));
    roundest.filter(|stretch| stretch % 4 == 0).unwrap_or_else(|| power_below(length / parts))
}

pub fn split(reduction: Reduction, stretch: i64, by_columns: bool) -> Vec<Value> {
    let (op, length) = (reduction.0, reduction.length());
    let b = Builder::before(op);
    let (copy, shape, over) = (Verbatim(&b), op.result(0).shape(), op.ints("over"));
    let (parts, part_axis) = (ceil_div(length, stretch), if by_columns { 0 } else { shape.len() });
    let mut partial_shape = shape.clone();
    partial_shape.insert(part_axis, parts);
    let take_part = |index: &[Expr]| {
        let mut index = index[..=shape.len()].to_vec();
        (index.remove(part_axis), index)
    };
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let combiner = || b.combiner(&elements, |left, right| reduction.combine(&copy, left, right));

    let body = b.body(&[&partial_shape[..], &[stretch]].concat(), |point| {
        let (part, index) = take_part(point);
        let k = part * stretch + &point[shape.len() + 1];
        let values = || copy.body(op.body(0), &[index.clone(), unflatten(&k, &over)].concat());
        let nothing = || match op.is("metalx.contract") {
            true => op.body(0).yielded().iter().map(|factor| b.zero(factor.ty())).collect(),
            false => reduction.init(&copy, &index),
        };
        b.if_else(b.within(&[(k.clone(), length)]), values, nothing)
    });
    let types: Vec<Type> = elements.iter().map(|&element| Type::tensor(&partial_shape, element)).collect();
    let partial = b.op(op.name()).results(&types).ints("over", &[stretch]).region(body);
    let partial = if op.is("metalx.contract") {
        let moved = |side: &str| op.axes(side).iter().map(|axis| axis + usize::from(by_columns)).collect::<Vec<_>>();
        partial.axes("rows", &moved("rows")).axes("columns", &moved("columns"))
    } else {
        let init = b.body(&partial_shape, |index| reduction.init(&copy, &take_part(index).1));
        partial.regions([init, combiner()]).flag("commutative", reduction.is_commutative())
    };
    let partial = partial.build().results();

    let body = b.body(&[&shape[..], &[parts]].concat(), |point| {
        let mut index = point[..shape.len()].to_vec();
        index.insert(part_axis, point[shape.len()].clone());
        partial.iter().map(|&tensor| b.read(tensor, &index)).collect()
    });
    let regions = [body, b.body(&shape, |index| reduction.init(&copy, index)), combiner()];
    let total = b.op("metalx.reduce").results(&op.result_types()).ints("over", &[parts]).regions(regions);
    total.flag("commutative", reduction.is_commutative()).build().results()
}
