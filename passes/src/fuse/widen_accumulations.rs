//! `metalx-widen-accumulations`: a long reduction, scan or scatter of narrow floats keeps its running values in `f32`,
//! and a map rounds them once.
//!
//! ```mlir
//! %y = metalx.scan tensor<512xbf16> along 0 ... combine (%a: bf16, %b: bf16) { yield %a + %b }
//! // becomes
//! %0 = metalx.scan tensor<512xf32> along 0 ... combine (%a: f32, %b: f32) { yield %a + %b }
//! %y = metalx.map tensor<512xbf16> (%i) { yield arith.truncf %0[%i] }
//! ```
//!
//! A scatter gets a wide copy of its whole target. Where that would be much larger than the updates,
//! `metalx-sort-scatters` has already summed them in another way.

use metalx_dialect::ops::{Reduce, Scan, Scatter};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Type, Value};

use crate::analysis::forms::Collisions;
use crate::analysis::{main_block, tensor_ops};
use crate::rewrite::{Accumulator, Inliner, Verbatim};
use crate::util::{other_axes, pick};

pub const PASS: Pass =
    Pass { name: "metalx-widen-accumulations", summary: "Keep long sums of narrow floats in 32 bits", run };

fn run(module: Op) -> Result {
    for op in tensor_ops(main_block(module)?) {
        let Some(accumulator) = accumulator_of(op).filter(|accumulator| accumulator.is_widened()) else { continue };
        let (b, shape) = (Builder::before(op), op.result(0).shape());
        let wide = Widener { b: &b, accumulator }.rebuild(op);
        op.replace_with(&b.map_many(&shape, |index| {
            accumulator.round(&b, &wide.iter().map(|&tensor| b.read(tensor, index)).collect::<Vec<_>>())
        }));
    }
    Ok(())
}

fn accumulator_of(op: Op) -> Option<Accumulator> {
    if let Some(reduce) = Reduce::cast(op) {
        Some(Accumulator::new(reduce.combiner(), reduce.over().iter().product()))
    } else if let Some(scan) = Scan::cast(op) {
        Some(Accumulator::new(scan.combiner(), op.domain()[scan.axis()]))
    } else {
        Scatter::cast(op).map(|scatter| Accumulator::new(scatter.combiner(), Collisions::count(op)))
    }
}

struct Widener<'a> {
    b: &'a Builder,
    accumulator: Accumulator,
}

impl Widener<'_> {
    /// A copy of a body or an init that yields running values. A scatter's index is no float, and so stays as it is.
    fn block(&self, old: Block, domain: &[i64]) -> Block {
        self.b.body(domain, |point| self.accumulator.widen(self.b, &Verbatim(self.b).body(old, point)))
    }

    /// The results of an op like `op` on running values.
    fn rebuild(&self, op: Op) -> Vec<Value> {
        let (b, shape, domain) = (self.b, op.result(0).shape(), op.domain());
        let types: Vec<Type> = self.accumulator.types().into_iter().map(|ty| Type::tensor(&shape, ty)).collect();
        if let Some(reduce) = Reduce::cast(op) {
            let (body, init) = (self.block(reduce.body(), &domain), self.block(reduce.init(), &shape));
            let wide = Reduce::build(b, &reduce.over(), body, init, self.accumulator.combiner(b));
            return wide.like(reduce).results(&types).results();
        }
        if let Some(scan) = Scan::cast(op) {
            let rows = pick(&shape, &other_axes(shape.len(), &[scan.axis()]));
            let (body, init) = (self.block(scan.body(), &domain), self.block(scan.init(), &rows));
            return Scan::build(b, scan.axis(), body, init, self.accumulator.combiner(b)).results(&types).results();
        }
        let scatter = Scatter::cast(op).expect("only three kinds of op accumulate");
        let wide_copy = |target: Value| b.map(&shape, |index| self.accumulator.widen(b, &[b.read(target, index)])[0]);
        let targets: Vec<Value> = scatter.targets().into_iter().map(wide_copy).collect();
        let (body, combiner) = (self.block(scatter.body(), &domain), self.accumulator.combiner(b));
        Scatter::build(b, &targets, &domain, &scatter.colliding(), body, combiner).results(&types).results()
    }
}
