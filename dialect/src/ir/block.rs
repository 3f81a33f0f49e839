//! Blocks. Every region in metalx has at most one.

use mlir_sys::*;

use super::{Location, Op, Type, Value, glue, session};

handle! {
    /// A list of ops with arguments.
    Block(MlirBlock)
}

impl Block {
    /// A block that belongs to no op yet.
    pub fn new(arguments: &[Type], location: Location) -> Block {
        let types: Vec<_> = arguments.iter().map(|ty| ty.0).collect();
        let locations = vec![location.0; types.len()];
        Block(ffi!(mlirBlockCreate(types.len() as isize, types.as_ptr(), locations.as_ptr())))
    }

    /// Its arguments.
    pub fn arguments(self) -> Vec<Value> {
        (0..ffi!(mlirBlockGetNumArguments(self.0))).map(|i| Value(ffi!(mlirBlockGetArgument(self.0, i)))).collect()
    }

    /// One argument.
    pub fn argument(self, position: usize) -> Value {
        assert!((position as isize) < ffi!(mlirBlockGetNumArguments(self.0)), "no argument {position}");
        Value(ffi!(mlirBlockGetArgument(self.0, position as isize)))
    }

    /// Appends an argument.
    pub fn add_argument(self, ty: Type, location: Location) -> Value {
        Value(ffi!(mlirBlockAddArgument(self.0, ty.0, location.0)))
    }

    /// Removes an unused argument. Like an erased op, it is freed only when the pass has ended.
    pub fn remove_argument(self, position: usize) {
        assert!(!self.argument(position).is_used(), "argument {position} is in use");
        let keeper = Block(ffi!(glue::metalxBlockRetireArgument(self.0, position as u32)));
        session::with(|session| session.keep_until_the_end(keeper));
    }

    /// Its first op.
    pub fn first(self) -> Option<Op> {
        Op::from_raw(ffi!(mlirBlockGetFirstOperation(self.0)))
    }

    /// Its ops as they are now.
    pub fn ops(self) -> Vec<Op> {
        std::iter::successors(self.first(), |op| op.next()).collect()
    }

    /// Every op in it at any depth, each before those inside it.
    pub fn walk(self) -> Vec<Op> {
        self.find(|_| true, |_| true)
    }

    /// The ops that are `wanted`, in it and in the ops that `enters` picks, each before those inside it.
    ///
    /// A large module outgrows the cache, so this costs half as much as filtering a list of all its ops.
    pub fn find(self, enters: impl Fn(Op) -> bool, wanted: impl Fn(Op) -> bool) -> Vec<Op> {
        let mut ops = Vec::new();
        self.find_into(&enters, &wanted, &mut ops);
        ops
    }

    fn find_into(self, enters: &impl Fn(Op) -> bool, wanted: &impl Fn(Op) -> bool, ops: &mut Vec<Op>) {
        for op in std::iter::successors(self.first(), |op| op.next()) {
            ops.extend(wanted(op).then_some(op));
            if enters(op) {
                op.blocks().into_iter().for_each(|block| block.find_into(enters, wanted, ops));
            }
        }
    }

    /// The op that ends it.
    pub fn terminator(self) -> Op {
        let known = Op::from_raw(ffi!(mlirBlockGetTerminator(self.0)));
        known.or_else(|| self.ops().pop()).expect("the block is not empty")
    }

    /// The operands of its terminator.
    pub fn yielded(self) -> Vec<Value> {
        self.terminator().operands()
    }

    /// The op that holds it.
    pub fn parent(self) -> Option<Op> {
        Op::from_raw(ffi!(mlirBlockGetParentOperation(self.0)))
    }

    /// Moves `op` to its end.
    pub fn append(self, op: Op) {
        op.detach();
        ffi!(mlirBlockAppendOwnedOperation(self.0, op.0))
    }

    /// Whether `value` is defined in it, at any depth.
    pub fn defines(self, value: Value) -> bool {
        std::iter::successors(value.block(), |block| block.parent()?.block()).any(|block| block == self)
    }
}
