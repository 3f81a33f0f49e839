//! Finds the mask in the body of an `attention`: the tests that, when they fail, leave a key without weight.
//!
//! Each `select` is tried in turn. With its condition taken as known, the body is followed back from what it yields, to
//! show that a logit is hugely negative or that a weight is zero. Zero times anything counts as zero, so an infinity or
//! a NaN under the mask is not passed on.

use metalx_dialect::ops::{Attention, AttentionKind, Read, Score, arith, math};
use metalx_dialect::{Attr, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::attention::{key_axes, ops_behind};
use crate::util::pick;

/// The greatest logit that counts as hidden. Models that keep to `f16` use -10,000.
const MAX_HIDDEN_LOGIT: f64 = -1e3;
/// The greatest addend that counts as hiding any logit. That takes scores to be below half of its size.
const MAX_HIDING_ADDEND: f64 = -1e30;
/// What a bound on a negative logit is multiplied by, to allow for the rounding of the ops on the way.
const ROUNDING_SLACK: f64 = 0.98;
/// The most scalar ops of one test. Dropout's has more, and would hide no whole tile.
const MAX_TEST_OPS: usize = 32;
/// The most selects that are tried, which keeps the pass linear.
const MAX_SELECTS: usize = 16;
/// How many times the scores outnumber the elements of a tensor of positions or lengths.
const MIN_REUSE: i64 = 64;
/// How many scores must share one evaluation of a test that reads more, for its `reduce` to cost little beside them.
const MIN_SHARING: i64 = 2;

/// A boolean in the body.
#[derive(Clone, Copy, PartialEq)]
pub struct Test {
    pub value: Value,
    /// The outcome without which the key is hidden.
    pub shows_if: bool,
}

/// A tensor whose elements are subtracted from logits before the exponential.
#[derive(Clone, Copy)]
pub struct Level {
    pub tensor: Value,
    /// The most that those logits are where they are hidden.
    pub hidden_logit: f64,
}

/// A key is hidden unless all tests show it.
#[derive(Default)]
pub struct Mask {
    pub tests: Vec<Test>,
    /// The axes of the domain on which they depend.
    pub axes: Vec<usize>,
    /// Whether one of them depends on indices and constants alone.
    pub has_pattern: bool,
    /// If the op has a softmax, the most that a hidden logit is.
    pub hidden_logit: Option<f64>,
    /// If it is a `sum`, what has to be far above the hidden logits.
    pub levels: Vec<Level>,
}

impl Mask {
    pub fn of(op: Attention) -> Option<Mask> {
        let (x, mut mask) = (op.body().yielded()[0], Mask::default());
        for select in op.body().ops().into_iter().filter_map(arith::Select::cast).take(MAX_SELECTS) {
            for shows_if in [true, false] {
                let test = Test { value: select.condition(), shows_if };
                let mut hidden = Hidden { test, bounds: FxHashMap::default(), zeros: FxHashMap::default() };
                if op.kind() == AttentionKind::Sum {
                    let Some(levels) = hidden.zero(x) else { continue };
                    if mask.add(op, test) {
                        mask.levels.extend(levels);
                    }
                } else if let Some(logit) = hidden.logit(x)
                    && mask.add(op, test)
                {
                    mask.hidden_logit = Some(mask.hidden_logit.map_or(logit, |other| other.max(logit)));
                }
            }
        }
        key_axes(op).iter().any(|axis| mask.axes.contains(axis)).then_some(mask)
    }

    /// Takes in those parts of `test` that are cheap to evaluate, and says whether there were any. If it shows a key only
    /// where two conditions both do, each of them is a test by itself.
    fn add(&mut self, op: Attention, test: Test) -> bool {
        let both = if test.shows_if { arith::AndI::NAME } else { arith::OrI::NAME };
        let (mut seen, mut pending, mut has_added) = (FxHashSet::default(), vec![test.value], false);
        while let Some(value) = pending.pop() {
            match value.op().filter(|op| op.name() == both) {
                Some(joined) => pending.extend(joined.operands().into_iter().filter(|&part| seen.insert(part))),
                None => has_added |= self.add_if_cheap(op, Test { value, ..test }),
            }
        }
        has_added
    }

    fn add_if_cheap(&mut self, op: Attention, test: Test) -> bool {
        let behind = ops_behind(test.value);
        let (domain, point) = (op.domain(), op.body().arguments());
        let is_used = |axis: &usize| behind.iter().any(|op| op.operands().contains(&point[*axis]));
        let axes: Vec<usize> = (0..domain.len()).filter(|axis| is_used(axis) || self.axes.contains(axis)).collect();
        let count = |axes: &[usize]| pick(&domain, axes).iter().product::<i64>();
        let scores = domain.iter().product::<i64>() / count(&op.channels()) / count(&op.columns());
        let data: Vec<Value> = behind.iter().filter_map(|&op| Read::cast(op)).map(Read::tensor).collect();
        let reads_little = data.iter().all(|tensor| tensor.ty().count() * MIN_REUSE <= scores);
        let is_cheap = behind.len() <= MAX_TEST_OPS && (reads_little || count(&axes) * MIN_SHARING <= scores);
        if !is_cheap || behind.iter().any(|&op| Score::is(op)) {
            return false;
        }
        self.tests.extend((!self.tests.contains(&test)).then_some(test));
        (self.axes, self.has_pattern) = (axes, self.has_pattern || data.iter().all(|x| x.constant().is_some()));
        true
    }
}

fn constant(value: Value) -> Option<f64> {
    value.constant().and_then(Attr::as_float)
}

/// What is known of the body's values where `test` fails. The answers are remembered, since values are shared.
struct Hidden {
    test: Test,
    bounds: FxHashMap<Value, Option<f64>>,
    zeros: FxHashMap<Value, Option<Vec<Level>>>,
}

impl Hidden {
    /// The values that a `select` can give.
    fn choices(&self, select: Op) -> Vec<Value> {
        let (condition, both) = (select.operand(0), vec![select.operand(1), select.operand(2)]);
        if condition == self.test.value { vec![both[usize::from(self.test.shows_if)]] } else { both }
    }

    /// The most that `value` is, if that hides a key.
    fn logit(&mut self, value: Value) -> Option<f64> {
        self.bound(value).filter(|&most| most <= MAX_HIDDEN_LOGIT).map(|most| most * ROUNDING_SLACK)
    }

    /// The most that `value` is, but for rounding.
    fn bound(&mut self, value: Value) -> Option<f64> {
        if let Some(&known) = self.bounds.get(&value) {
            return known;
        }
        let bound = constant(value).filter(|number| !number.is_nan()).or_else(|| self.bound_of(value.op()?));
        *self.bounds.entry(value).or_insert(bound)
    }

    fn bound_of(&mut self, op: Op) -> Option<f64> {
        let positive = |side: usize| constant(op.operand(side)).filter(|&number| number > 0.0 && number.is_finite());
        match op.name() {
            arith::ExtF::NAME => self.bound(op.operand(0)),
            // A narrower type may have no infinity to overflow to.
            arith::TruncF::NAME if op.result(0).ty().bits() >= 16 => self.bound(op.operand(0)),
            arith::Select::NAME => {
                self.choices(op).into_iter().try_fold(f64::NEG_INFINITY, |most, one| Some(most.max(self.bound(one)?)))
            }
            arith::AddF::NAME => {
                let hiding = |side: usize| self.bound(op.operand(side)).filter(|&most| most <= MAX_HIDING_ADDEND);
                (0..2).find_map(hiding).map(|most| most / 2.0)
            }
            arith::MulF::NAME => (0..2).find_map(|side| Some(positive(side)? * self.bound(op.operand(1 - side))?)),
            arith::DivF::NAME => Some(self.bound(op.operand(0))? / positive(1)?),
            _ => None,
        }
    }

    /// If `value` is zero, the levels that have to be high for that.
    fn zero(&mut self, value: Value) -> Option<Vec<Level>> {
        if let Some(known) = self.zeros.get(&value) {
            return known.clone();
        }
        let levels = if constant(value) == Some(0.0) { Some(Vec::new()) } else { self.zero_of(value.op()?) };
        self.zeros.entry(value).or_insert(levels).clone()
    }

    fn zero_of(&mut self, op: Op) -> Option<Vec<Level>> {
        let mut all = |values: Vec<Value>| {
            let mut levels = values.into_iter().map(|one| self.zero(one)).collect::<Option<Vec<_>>>()?.concat();
            levels.dedup_by_key(|level| (level.tensor, level.hidden_logit.to_bits()));
            Some(levels)
        };
        match op.name() {
            arith::ExtF::NAME | arith::NegF::NAME | arith::DivF::NAME => all(vec![op.operand(0)]),
            // A narrower type may have no zero.
            arith::TruncF::NAME if op.result(0).ty().bits() >= 16 => all(vec![op.operand(0)]),
            arith::AddF::NAME | arith::SubF::NAME => all(op.operands()),
            arith::MulF::NAME => op.operands().into_iter().find_map(|factor| self.zero(factor)),
            arith::Select::NAME => {
                let levels: Option<Vec<_>> = self.choices(op).into_iter().map(|one| self.zero(one)).collect();
                Some(levels?.concat())
            }
            math::Exp::NAME if op.result(0).ty().bits() <= 32 => {
                let difference = arith::SubF::defining(op.operand(0))?;
                let (hidden_logit, tensor) = (self.logit(difference.lhs())?, tensor_below(difference.rhs())?);
                Some(vec![Level { tensor, hidden_logit }])
            }
            _ => None,
        }
    }
}

/// A tensor with an element that `value` is not below, but for rounding.
fn tensor_below(value: Value) -> Option<Value> {
    let op = value.op()?;
    match op.name() {
        Read::NAME => Some(op.operand(0)).filter(|tensor| tensor.element().bits() <= 32),
        arith::ExtF::NAME => tensor_below(op.operand(0)),
        arith::TruncF::NAME if value.ty().bits() >= 16 => tensor_below(op.operand(0)),
        arith::MaximumF::NAME => tensor_below(op.operands().into_iter().find(|&one| constant(one).is_none())?),
        _ => None,
    }
}
