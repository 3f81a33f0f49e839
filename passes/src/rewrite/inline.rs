//! The one rewrite that fusion and lowering share: a copy of a scalar block, at given indices.

use metalx_dialect::index::Expr;
use metalx_dialect::{Block, Builder, Op, Type, Value, types};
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

    /// What stands for a `metalx.score`.
    fn score(&self, factors: [Value; 2]) -> Value {
        self.builder().op("metalx.score").operands(&factors).result(Type::f32())
    }

    /// The values that a body or init yields at `index`.
    fn body(&self, block: Block, index: &[Expr]) -> Vec<Value> {
        let mut copy = Copy::new(self);
        copy.indices.extend(block.arguments().into_iter().zip(index.iter().cloned()));
        copy.block(block)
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
    let region = |(region, block): (usize, Block)| {
        let arguments = block.arguments();
        if arguments.first().is_some_and(|argument| !argument.ty().is_index()) {
            return b.combiner(&types(&arguments[..arguments.len() / 2]), |left, right| {
                inliner.combine(block, left, right)
            });
        }
        let mut domain = op.domain();
        if op.is("metalx.scan") && region > 0 {
            domain.remove(op.int("axis") as usize);
        }
        b.body(&domain[..arguments.len()], |index| inliner.body(block, index))
    };
    let regions: Vec<Block> = op.blocks().into_iter().enumerate().map(region).collect();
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
        self.scalars.get(&value).copied().or_else(|| value.constant().map(|known| b.constant(known))).unwrap_or(value)
    }

    fn scalars(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    /// Copies a block whose last arguments are `arguments`.
    fn applied(&mut self, block: Block, arguments: &[Value]) -> Vec<Value> {
        self.scalars.extend(block.arguments().into_iter().rev().zip(arguments.iter().rev().copied()));
        self.block(block)
    }

    fn block(&mut self, block: Block) -> Vec<Value> {
        self.ops(block.ops())
    }

    fn ops(&mut self, mut ops: Vec<Op>) -> Vec<Value> {
        let terminator = ops.pop().expect("a block ends with a terminator");
        for op in ops {
            let values = self.inliner.builder().located(op.location(), || self.op(op));
            self.scalars.extend(op.results().into_iter().zip(values));
        }
        self.scalars(&terminator.operands())
    }

    /// The scalars that stand for the op's results; none if they are indices or constants, which are built on use.
    fn op(&mut self, op: Op) -> Vec<Value> {
        let b = self.inliner.builder();
        let list = |copy: &Self| op.indices_with(&mut |value| copy.index(value));
        let index = match op.name() {
            "arith.constant" => return Vec::new(),
            "metalx.index" => list(self).remove(0),
            "metalx.clamp" => b.clamp(self.scalar(op.operand(0)), op.int("low"), op.int("high")),
            "metalx.read" => return vec![self.inliner.read(op.operand(0), &list(self))],
            "metalx.score" => return vec![self.inliner.score([0, 1].map(|n| self.scalar(op.operand(n))))],
            "metalx.within" => {
                return vec![b.within(&list(self).into_iter().zip(op.ints("sizes")).collect::<Vec<_>>())];
            }
            "scf.if" | "scf.for" | "scf.while" => return self.control(op),
            _ => return vec![b.repeat(op, &self.scalars(&op.operands()))],
        };
        self.indices.insert(op.result(0), index);
        Vec::new()
    }

    fn control(&mut self, op: Op) -> Vec<Value> {
        let b = self.inliner.builder();
        let operands = op.operands();
        if op.is("scf.for") {
            let (start, end) = (self.index(operands[0]), self.index(operands[1]));
            return b.for_range(&start, &end, &self.scalars(&operands[3..]), |counter, carried| {
                self.indices.insert(op.body(0).argument(0), counter);
                self.applied(op.body(0), carried)
            });
        }
        let operands = self.scalars(&operands);
        let this = std::cell::RefCell::new(self);
        let region = |region: usize, arguments: &[Value]| this.borrow_mut().applied(op.body(region), arguments);
        if op.is("scf.if") {
            b.if_else(operands[0], || region(0, &[]), || region(1, &[]))
        } else {
            b.while_loop(&operands, |carried| region(0, carried)[0], |carried| region(1, carried))
        }
    }
}
