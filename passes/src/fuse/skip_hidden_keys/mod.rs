//! `metalx-skip-hidden-keys`: an `attention` with a mask learns, for each row, the range of keys outside which the mask
//! hides all. Its kernel then leaves out the tiles beyond that.
//!
//! The ranges are computed by a `reduce` of the mask when the program runs. So one mechanism serves causal masks,
//! windows, padding and packed documents, at a small cost: a mask is the same for all heads.
//!
//! ```mlir
//! metalx.attention ... (%i, %d, %j, %c) { yield %j <= %i ? %score : -1e30, %v[%j, %d] }
//! // becomes
//! %first, %end = metalx.reduce ... (%i, %j) { yield %j <= %i ? %j : 4096, %j <= %i ? %j + 1 : 0 } // min, max
//! metalx.attention ... {hidden_logit = -0.99e30} (%i, %d, %j, %c) { yield ..., %v[%j, %d], %first[%i], %end[%i] }
//! ```
//!
//! A hidden key weighs nothing only if its row has a logit that is well above the hidden ones. A row that is hidden
//! whole weighs all keys alike. An op with a softmax finds that out for itself. A `sum` gets a flag that says whether
//! any row is like that, and then leaves out nothing.

mod mask;

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::ops::arith::{self, CmpFPredicate};
use metalx_dialect::ops::{Attention, Reduce};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::attention::{VANISHING_EXPONENT, key_axes};
use crate::analysis::{main_block, tensor_ops};
use crate::rewrite::floats::widen;
use crate::rewrite::{Inliner, Verbatim, erase_dead};
use crate::target::{self, Target};
use crate::util::pick;
use mask::{Level, Mask};

pub const PASS: Pass = Pass {
    name: "metalx-skip-hidden-keys",
    summary: "Find the keys that a mask hides from each row of attention",
    run,
};

/// The fewest tiles of keys for which the ranges are worth their dispatch. Of four, a causal mask hides three eighths.
const MIN_TILES: i64 = 4;
/// The share of the tiles that a mask made from indices is assumed to leave: the causal half, and the diagonal.
const CAUSAL_SHARE: f64 = 0.6;

fn run(module: Op) -> Result {
    let target = &target::of(module)?;
    let mut flags: FxHashMap<(Option<Block>, Value, u64), Value> = FxHashMap::default();
    for op in tensor_ops(main_block(module)?).into_iter().filter_map(Attention::cast) {
        let Some(mask) = worthwhile_mask(target, op) else { continue };
        let b = &Builder::before(*op);
        let flag = |level: &Level| {
            let key = (op.block(), level.tensor, level.hidden_logit.to_bits());
            *flags.entry(key).or_insert_with(|| is_above_hidden(b, level))
        };
        let flags: Vec<Value> = mask.levels.iter().map(flag).collect();
        yield_range(op, visible_ranges(b, op, &mask), &flags);
        mask.hidden_logit.inspect(|&logit| op.set_hidden_logit(logit));
    }
    Ok(())
}

fn key_count(op: Attention) -> i64 {
    pick(&op.domain(), &key_axes(op)).iter().product()
}

fn worthwhile_mask(target: &Target, op: Attention) -> Option<Mask> {
    let has_range = op.body().yielded().len() > 2;
    // The positions of keys are `i32`s.
    let is_worthwhile = (MIN_TILES * target.attention_keys..i32::MAX.into()).contains(&key_count(op));
    (is_worthwhile && !has_range).then(|| Mask::of(op)).flatten()
}

/// An estimate of the share of its tiles that `op` will compute after this pass.
pub fn visible_share(target: &Target, op: Attention) -> f64 {
    if worthwhile_mask(target, op).is_some_and(|mask| mask.has_pattern) { CAUSAL_SHARE } else { 1.0 }
}

/// The first key that each row sees, and the one after the last. They have size 1 along axes that the mask lacks.
fn visible_ranges(b: &Builder, op: Attention, mask: &Mask) -> Vec<Value> {
    let (whole, keys, rank) = (op.domain(), key_axes(op), op.result(0).shape().len());
    let domain: Vec<i64> =
        (0..whole.len()).map(|axis| if mask.axes.contains(&axis) { whole[axis] } else { 1 }).collect();
    let (i32, key_sizes) = (Type::int(32), pick(&whole, &keys));
    let none = || vec![b.int(i32, key_count(op)), b.int(i32, 0)];
    let body = b.body(&domain, |point| {
        let tests: Vec<Value> = mask.tests.iter().map(|test| test.value).collect();
        let outcomes = Verbatim(b).values(op.body(), point, &[], &tests).into_iter().zip(&mask.tests);
        let shown = outcomes.map(|(outcome, test)| if test.shows_if { outcome } else { b.not(outcome) });
        // Along an axis of keys that the mask lacks, this point stands for all of them.
        let last: Vec<Expr> = keys.iter().map(|&axis| &point[axis] + (whole[axis] - domain[axis])).collect();
        let range = [flatten(&pick(point, &keys), &key_sizes), flatten(&last, &key_sizes) + 1];
        let is_visible = shown.fold(b.bool(true), |all, one| b.and(all, one));
        b.select_all(is_visible, &range.map(|position| b.integer(&position, i32)), &none())
    });
    erase_dead(body);
    let init = b.body(&domain[..rank], |_| none());
    let widest = b.combiner(&[i32; 2], |left, right| {
        vec![b.apply(arith::MinSI::NAME, &[left[0], right[0]]), b.apply(arith::MaxSI::NAME, &[left[1], right[1]])]
    });
    let reduce = Reduce::build(b, &domain[rank..], body, init, widest).commutative(true);
    reduce.results(&[Type::tensor(&domain[..rank], i32); 2]).results()
}

/// A flag: whether every element of the level is so far above the hidden logits that their weights are zero.
fn is_above_hidden(b: &Builder, level: &Level) -> Value {
    let shape = level.tensor.shape();
    let body = b.body(&shape, |index| {
        let least = b.float(Type::f32(), level.hidden_logit - VANISHING_EXPONENT);
        let element = widen(b, b.read(level.tensor, index));
        vec![arith::CmpF::build(b, CmpFPredicate::Ogt, element, least).value(Type::bool())]
    });
    let init = b.body(&[], |_| vec![b.bool(true)]);
    let both = b.combiner(&[Type::bool()], |left, right| vec![b.and(left[0], right[0])]);
    Reduce::build(b, &shape, body, init, both).commutative(true).result(Type::tensor(&[], Type::bool()))
}

/// Makes the body of `op` yield its row's element of `ranges`, or all keys unless all `flags` hold.
fn yield_range(op: Attention, ranges: Vec<Value>, flags: &[Value]) {
    let (end, point) = (op.body().terminator(), op.body().arguments());
    let (b, i32) = (&Builder::before(end), Type::int(32));
    let own = |(&i, size): (&Value, i64)| if size > 1 { Expr::of(i) } else { 0.into() };
    let index: Vec<Expr> = point.iter().zip(ranges[0].shape()).map(own).collect();
    let visible: Vec<Value> = ranges.into_iter().map(|tensor| b.read(tensor, &index)).collect();
    let may_skip = flags.iter().fold(b.bool(true), |all, &flag| b.and(all, b.read(flag, &[])));
    let range = b.select_all(may_skip, &visible, &[b.int(i32, 0), b.int(i32, key_count(op))]);
    end.set_operands(&[end.operands(), range].concat());
}
