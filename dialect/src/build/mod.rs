//! Building IR. Pure scalar ops are folded, and built only once in a scope.

mod control;
mod indices;
mod new_op;
mod scalar;
mod tensor;

use std::cell::{Cell, RefCell};

use mlir_sys::{MlirAttribute, MlirValue, mlirOperationDestroy};
use rustc_hash::FxHashMap;

pub use new_op::NewOp;
pub use scalar::Predicate;

use crate::index::Expr;
use crate::ir::{ffi, glue};
use crate::ops::arith;
use crate::{Attr, Block, Location, Op, Type, Value};

/// What identifies a value that need not be built again.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Op(&'static str, Vec<Value>, Attr, Type),
    Constant(Attr),
    Element(Value, Vec<Expr>),
}

/// The values in scope, and the order in which they came, to forget them when a block ends.
#[derive(Default)]
struct Known {
    values: FxHashMap<Key, Value>,
    log: Vec<Key>,
}

/// Inserts ops at one place, which moves into each block that it builds and back.
pub struct Builder {
    /// The block, and the op before which to insert, or none for the end.
    place: Cell<(Block, Option<Op>)>,
    location: Cell<Location>,
    known: RefCell<Known>,
}

impl Builder {
    /// Inserts before `op`, with its location.
    pub fn before(op: Op) -> Builder {
        let builder = Builder::at_end(op.block().expect("the op is in a block"), op.location());
        builder.move_before(op);
        builder
    }

    /// Inserts at the end of `block`.
    pub fn at_end(block: Block, location: Location) -> Builder {
        Builder { place: Cell::new((block, None)), location: Cell::new(location), known: Default::default() }
    }

    /// Goes on before `op`, with its location. All that was built so far must be in scope there.
    pub fn move_before(&self, op: Op) {
        self.place.set((op.block().expect("the op is in a block"), Some(op)));
        self.location.set(op.location());
    }

    /// The block that new ops go into.
    pub fn current_block(&self) -> Block {
        self.place.get().0
    }

    /// The location that new ops get.
    pub fn location(&self) -> Location {
        self.location.get()
    }

    /// Runs `build` with another location.
    pub fn located<T>(&self, location: Location, build: impl FnOnce() -> T) -> T {
        let outer = self.location.replace(location);
        let outcome = build();
        self.location.set(outer);
        outcome
    }

    /// Runs `build` at the end of `block`, which is nested in the current place. What it builds is then forgotten.
    pub fn inside<T>(&self, block: Block, build: impl FnOnce() -> T) -> T {
        let (place, location) = (self.place.replace((block, None)), self.location());
        let mark = self.known.borrow().log.len();
        let outcome = build();
        let Known { values, log } = &mut *self.known.borrow_mut();
        for key in log.drain(mark..) {
            values.remove(&key);
        }
        self.place.set(place);
        self.location.set(location);
        outcome
    }

    /// A new block, for a region, that ends with a `terminator` of what `build` returns.
    pub fn block(&self, arguments: &[Type], terminator: &str, build: impl FnOnce(&[Value]) -> Vec<Value>) -> Block {
        let block = Block::new(arguments, self.location());
        self.inside(block, || {
            let values = build(&block.arguments());
            self.op(terminator).operands(&values).build();
        });
        block
    }

    /// Moves `op` here.
    pub fn insert(&self, op: Op) -> Op {
        match self.place.get() {
            (_, Some(next)) => op.move_before(next),
            (block, None) => block.append(op),
        }
        op
    }

    /// Starts an op of any kind.
    pub fn op<'a>(&'a self, name: &'a str) -> NewOp<'a> {
        NewOp::new(self, name)
    }

    /// A pure op without regions, like `op` but on other operands.
    pub fn repeat(&self, op: Op, operands: &[Value]) -> Value {
        if let Some(constant) = arith::Constant::cast(op) {
            return self.constant(constant.value());
        }
        let copy = Op(ffi!(glue::metalxOperationCloneWithoutRegions(op.0)));
        copy.set_operands(operands);
        self.intern(copy)
    }

    /// An `arith.constant`.
    pub fn constant(&self, value: Attr) -> Value {
        self.remember(Key::Constant(value), || arith::Constant::build(self, value).result(value.ty()))
    }

    /// The element of `tensor` at `index`, which `build` makes unless that was already done in this scope.
    pub fn element(&self, tensor: Value, index: &[Expr], build: impl FnOnce() -> Value) -> Value {
        self.remember(Key::Element(tensor, index.to_vec()), build)
    }

    fn remember(&self, key: Key, build: impl FnOnce() -> Value) -> Value {
        if let Some(&value) = self.known.borrow().values.get(&key) {
            return value;
        }
        let value = build();
        let known = &mut *self.known.borrow_mut();
        known.values.insert(key.clone(), value);
        known.log.push(key);
        value
    }

    /// The value of a new pure op that is in no block: what it folds to, an equal op's, or its own once inserted.
    fn intern(&self, op: Op) -> Value {
        let own = op.result(0);
        let value = self.simplify(op).or_else(|| self.fold(op)).unwrap_or_else(|| {
            self.remember(Key::Op(op.name(), op.operands(), op.attrs(), own.ty()), || self.insert(op).result(0))
        });
        if value != own {
            ffi!(mlirOperationDestroy(op.0));
        }
        value
    }

    /// Asks the folder of an upstream scalar op.
    fn fold(&self, op: Op) -> Option<Value> {
        // Folders of `math` would use the host's functions, and so make a result depend on what is constant.
        if !op.name().starts_with("arith.") && !op.name().starts_with("complex.") {
            return None;
        }
        // LLVM aborts on a NaN, a zero or a sign in those of the smallest float types that have none.
        let is_tiny_float = |value: Value| value.ty().is_float() && value.ty().bits() <= 8;
        if !arith::Select::is(op) && op.operands().into_iter().chain(op.results()).any(is_tiny_float) {
            return None;
        }
        let mut value = MlirValue { ptr: std::ptr::null() };
        let mut constant = MlirAttribute { ptr: std::ptr::null() };
        let is_well_formed = ffi!(glue::metalxOperationFold(op.0, &mut value, &mut constant));
        assert!(is_well_formed, "'{}' was built wrongly", op.name());
        match Attr::from_raw(constant) {
            Some(constant) => Some(self.constant(constant)),
            None => Some(Value(value)).filter(|&value| !value.0.ptr.is_null() && value != op.result(0)),
        }
    }
}
