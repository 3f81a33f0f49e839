//! The one rewrite that fusion and lowering share: a copy of a scalar block, at given indices.

use std::cell::RefCell;

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, AnyOp, arith, complex, scf, ub};
use metalx_dialect::{Block, Builder, Op, Value, types};
use rustc_hash::{FxHashMap, FxHashSet};

/// Copies scalar blocks to a builder, deciding what becomes of their reads.
pub trait Inliner: Sized {
    /// Where the copies go.
    fn builder(&self) -> &Builder;

    /// What stands for a read.
    fn read(&self, tensor: Value, index: &[Expr]) -> Value;

    /// What stands for an index from outside the block: the counter of a loop around its op.
    fn outer_index(&self, value: Value) -> Expr {
        Expr::of(value)
    }

    /// The values that a body or init yields at `index`.
    fn body(&self, block: Block, index: &[Expr]) -> Vec<Value> {
        let mut copy = Copy::new(self);
        copy.indices.extend(block.arguments().into_iter().zip(index.iter().cloned()));
        copy.block(block)
    }

    /// What stands at `index` for the values of a body that are `wanted`. Only the ops that they need are copied, and
    /// none for the first of each `given` pair, for which the second stands.
    fn values(&self, block: Block, index: &[Expr], given: &[(Value, Value)], wanted: &[Value]) -> Vec<Value> {
        let mut copy = Copy::new(self);
        copy.indices.extend(block.arguments().into_iter().zip(index.iter().cloned()));
        copy.scalars.extend(given.iter().copied());
        let (mut needed, mut ops) = (FxHashSet::from_iter(wanted.iter().copied()), Vec::new());
        for op in block.ops().into_iter().rev() {
            if op.results().iter().any(|result| needed.contains(result) && !copy.scalars.contains_key(result)) {
                needed.extend(op.walk().into_iter().chain([op]).flat_map(Op::operands));
                ops.push(op);
            }
        }
        ops.into_iter().rev().for_each(|op| copy.take(op));
        copy.scalars(wanted)
    }

    /// What a body yields at each of `width` positions along `axis`. Ops that do not depend on it are copied once.
    fn along(&self, block: Block, index: &[Expr], axis: usize, width: i64) -> Vec<Vec<Value>> {
        let (mut copy, mut varying) = (Copy::new(self), FxHashSet::from_iter([block.argument(axis)]));
        let mut ops = block.ops();
        ops.retain(|&op| {
            let varies =
                op.walk().into_iter().chain([op]).flat_map(Op::operands).any(|operand| varying.contains(&operand));
            varying.extend(op.results().into_iter().filter(|_| varies));
            varies || op == block.terminator()
        });
        copy.indices.extend(block.arguments().into_iter().zip(index.iter().cloned()));
        let at = |position: i64| {
            copy.indices.insert(block.argument(axis), position.into());
            if position == 0 { copy.block(block) } else { copy.ops(ops.clone()) }
        };
        (0..width).map(at).collect()
    }

    /// The values that a combiner or comparator yields.
    fn combine(&self, block: Block, left: &[Value], right: &[Value]) -> Vec<Value> {
        Copy::new(self).applied(block, &[left, right].concat())
    }
}

/// Copies blocks and leaves their reads as they are.
pub struct Verbatim<'a>(pub &'a Builder);

impl Inliner for Verbatim<'_> {
    fn builder(&self) -> &Builder {
        self.0
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        self.0.read(tensor, index)
    }
}

/// A loop-level op like `op`, with its regions copied by `inliner`.
pub fn rebuild(inliner: &impl Inliner, op: Op) -> Op {
    let b = inliner.builder();
    let region = |block: Block| {
        let arguments = block.arguments();
        if arguments.first().is_some_and(|argument| !argument.ty().is_index()) {
            return b.combiner(&types(&arguments[..arguments.len() / 2]), |left, right| {
                inliner.combine(block, left, right)
            });
        }
        let mut domain = op.domain();
        if let Some(scan) = ops::Scan::cast(op).filter(|scan| scan.body() != block) {
            domain.remove(scan.axis());
        }
        b.body(&domain[..arguments.len()], |index| inliner.body(block, index))
    };
    let regions: Vec<Block> = op.blocks().into_iter().map(region).collect();
    b.op(op.name()).operands(&op.operands()).attrs(op.attrs()).results(&op.result_types()).regions(regions).build()
}

/// What stands for each value of the original.
struct Copy<'a, I> {
    inliner: &'a I,
    scalars: FxHashMap<Value, Value>,
    indices: FxHashMap<Value, Expr>,
}

impl<'a, I: Inliner> Copy<'a, I> {
    fn new(inliner: &'a I) -> Self {
        Copy { inliner, scalars: FxHashMap::default(), indices: FxHashMap::default() }
    }

    fn index(&self, value: Value) -> Expr {
        let known = self.indices.get(&value).cloned().or_else(|| value.constant_int().map(Expr::from));
        known.unwrap_or_else(|| self.inliner.outer_index(value))
    }

    fn scalar(&self, value: Value) -> Value {
        let b = self.inliner.builder();
        if value.ty().is_index() {
            return b.index(&self.index(value));
        }
        self.scalars.get(&value).copied().or_else(|| copy_constant(b, value)).unwrap_or(value)
    }

    fn scalars(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    /// Copies a block whose last arguments are the scalars `arguments`.
    fn applied(&mut self, block: Block, arguments: &[Value]) -> Vec<Value> {
        self.scalars.extend(block.arguments().into_iter().rev().zip(arguments.iter().rev().copied()));
        self.block(block)
    }

    fn block(&mut self, block: Block) -> Vec<Value> {
        self.ops(block.ops())
    }

    fn ops(&mut self, mut ops: Vec<Op>) -> Vec<Value> {
        let terminator = ops.pop().expect("a block ends with a terminator");
        ops.into_iter().for_each(|op| self.take(op));
        self.scalars(&terminator.operands())
    }

    /// Copies `op`, and makes the copy stand for it.
    fn take(&mut self, op: Op) {
        let values = self.inliner.builder().located(op.location(), || self.op(op));
        self.bind(&op.results(), &values);
    }

    /// Makes each of `copies` stand for the original at the same position.
    fn bind(&mut self, originals: &[Value], copies: &[Value]) {
        for (&original, &copy) in originals.iter().zip(copies) {
            if original.ty().is_index() {
                self.indices.insert(original, Expr::of(copy));
            } else {
                self.scalars.insert(original, copy);
            }
        }
    }

    /// The values that stand for the op's results; none if they are index expressions or constants, which are built
    /// where they are used.
    fn op(&mut self, op: Op) -> Vec<Value> {
        let b = self.inliner.builder();
        let list = |copy: &Self| op.indices_with(&mut |value| copy.index(value));
        let index = match AnyOp::cast(op) {
            Some(AnyOp::Index(_)) => list(self).remove(0),
            Some(AnyOp::Clamp(clamp)) => b.clamp(self.scalar(clamp.value()), clamp.low(), clamp.high()),
            Some(AnyOp::Read(read)) => return vec![self.inliner.read(read.tensor(), &list(self))],
            Some(AnyOp::Within(within)) => {
                return vec![b.within(&list(self).into_iter().zip(within.sizes()).collect::<Vec<_>>())];
            }
            _ => return self.upstream_op(op),
        };
        self.indices.insert(op.result(0), index);
        Vec::new()
    }

    fn upstream_op(&mut self, op: Op) -> Vec<Value> {
        let b = self.inliner.builder();
        if is_constant(op) {
            return Vec::new();
        }
        // These two go through the builder, which folds a constant condition and knows the range of a counter.
        if let Some(branch) = scf::If::cast(op) {
            let condition = self.scalar(branch.condition());
            let this = RefCell::new(self);
            let side = |block: Option<Block>| block.map_or_else(Vec::new, |block| this.borrow_mut().block(block));
            return b.if_else(condition, || side(Some(branch.then_region())), || side(branch.else_region()));
        }
        if let Some(counted) = scf::For::cast(op).filter(|&counted| is_plain(counted)) {
            let (start, end) = (self.index(counted.lower_bound()), self.index(counted.upper_bound()));
            return b.for_range(&start, &end, &self.scalars(&counted.init_args()), |counter, carried| {
                self.indices.insert(counted.region().argument(0), counter);
                self.applied(counted.region(), carried)
            });
        }

        let operands = self.scalars(&op.operands());
        if op.results().len() == 1 && op.blocks().is_empty() {
            return vec![b.repeat(op, &operands)];
        }
        let region = |block: Block| {
            b.block(&types(&block.arguments()), block.terminator().name(), |arguments| {
                self.bind(&block.arguments(), arguments);
                self.block(block)
            })
        };
        let regions: Vec<Block> = op.blocks().into_iter().map(region).collect();
        b.op(op.name())
            .operands(&operands)
            .attrs(op.attrs())
            .results(&op.result_types())
            .regions(regions)
            .build()
            .results()
    }
}

/// Whether a loop counts an index in steps of one.
fn is_plain(counted: scf::For) -> bool {
    counted.step().ty().is_index() && counted.step().constant_int() == Some(1)
}

/// Whether `op` is a constant. Upstream's folders make the last two kinds, and may move any out of its block.
fn is_constant(op: Op) -> bool {
    matches!(op.name(), arith::Constant::NAME | complex::Constant::NAME | ub::Poison::NAME)
}

/// A copy of `value`, made of `arith.constant`s, if it is a constant.
fn copy_constant(b: &Builder, value: Value) -> Option<Value> {
    if let Some(number) = complex::Constant::defining(value) {
        let [real, imaginary] = number.value()[..] else { unreachable!("a complex constant has two parts") };
        Some(b.complex([b.constant(real), b.constant(imaginary)]))
    } else if ub::Poison::defining(value).is_some() {
        // Poison may be any value.
        Some(b.zero(value.ty()))
    } else {
        value.constant().map(|known| b.constant(known))
    }
}
