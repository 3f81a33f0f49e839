//! Operations.

use mlir_sys::*;

use super::{Attr, Block, Location, Type, Value, glue, session, string_ref};

handle! {
    /// An operation of any dialect, matched by its name.
    Op(MlirOperation)
}
display!(Op as melior::ir::OperationRef);

impl Op {
    pub(crate) fn from_raw(raw: MlirOperation) -> Option<Op> {
        (!raw.ptr.is_null()).then_some(Op(raw))
    }

    /// Its name, with the dialect.
    pub fn name(self) -> &'static str {
        session::with(|session| session.op_name(ffi!(mlirOperationGetName(self.0))))
    }

    /// Where it came from.
    pub fn location(self) -> Location {
        Location(ffi!(mlirOperationGetLocation(self.0)))
    }

    /// Changes where it came from.
    pub fn set_location(self, location: Location) {
        ffi!(mlirOperationSetLocation(self.0, location.0))
    }

    /// The number of its operands.
    pub fn operand_count(self) -> usize {
        ffi!(mlirOperationGetNumOperands(self.0)) as usize
    }

    /// The number of its results.
    pub fn result_count(self) -> usize {
        ffi!(mlirOperationGetNumResults(self.0)) as usize
    }

    /// The number of its regions.
    pub fn region_count(self) -> usize {
        ffi!(mlirOperationGetNumRegions(self.0)) as usize
    }

    /// Its operands.
    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count() as isize).map(|position| self.operand_at(position)).collect()
    }

    /// The operand at a position that is known to be in range. An erased op has let go of its operands.
    fn operand_at(self, position: isize) -> Value {
        let raw = ffi!(mlirOperationGetOperand(self.0, position));
        assert!(!raw.ptr.is_null(), "'{}' is erased", self.name());
        Value(raw)
    }

    fn check_operand(self, position: usize) -> isize {
        let count = ffi!(mlirOperationGetNumOperands(self.0));
        assert!((position as isize) < count, "'{}' has no operand {position}", self.name());
        position as isize
    }

    /// One operand.
    pub fn operand(self, position: usize) -> Value {
        self.operand_at(self.check_operand(position))
    }

    /// Changes one operand.
    pub fn set_operand(self, position: usize, value: Value) {
        ffi!(mlirOperationSetOperand(self.0, self.check_operand(position), value.0))
    }

    /// Changes its operands, and their number.
    pub fn set_operands(self, values: &[Value]) {
        let values: Vec<_> = values.iter().map(|value| value.0).collect();
        ffi!(mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr()))
    }

    /// Its results.
    pub fn results(self) -> Vec<Value> {
        (0..ffi!(mlirOperationGetNumResults(self.0))).map(|i| Value(ffi!(mlirOperationGetResult(self.0, i)))).collect()
    }

    /// One result.
    pub fn result(self, position: usize) -> Value {
        let count = ffi!(mlirOperationGetNumResults(self.0));
        assert!((position as isize) < count, "'{}' has no result {position}", self.name());
        Value(ffi!(mlirOperationGetResult(self.0, position as isize)))
    }

    /// The types of its results.
    pub fn result_types(self) -> Vec<Type> {
        self.results().into_iter().map(Value::ty).collect()
    }

    /// An attribute.
    pub fn attr(self, name: &str) -> Option<Attr> {
        Attr::from_raw(ffi!(mlirOperationGetAttributeByName(self.0, string_ref(name))))
    }

    /// All its attributes, as a dictionary.
    pub fn attrs(self) -> Attr {
        Attr(ffi!(glue::metalxOperationAttributes(self.0)))
    }

    /// Sets an attribute.
    pub fn set_attr(self, name: &str, value: Attr) {
        ffi!(mlirOperationSetAttributeByName(self.0, string_ref(name), value.0))
    }

    /// Removes an attribute, if it has it.
    pub fn remove_attr(self, name: &str) {
        ffi!(mlirOperationRemoveAttributeByName(self.0, string_ref(name)));
    }

    /// The blocks of its regions.
    pub fn blocks(self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for region in 0..ffi!(mlirOperationGetNumRegions(self.0)) {
            let mut block = ffi!(mlirRegionGetFirstBlock(mlirOperationGetRegion(self.0, region)));
            while !block.ptr.is_null() {
                blocks.push(Block(block));
                block = ffi!(mlirBlockGetNextInRegion(block));
            }
        }
        blocks
    }

    /// The block of one region, unless that is empty.
    pub fn region(self, region: usize) -> Option<Block> {
        assert!(region < self.region_count(), "'{}' lacks a region", self.name());
        let block = ffi!(mlirRegionGetFirstBlock(mlirOperationGetRegion(self.0, region as isize)));
        (!block.ptr.is_null()).then_some(Block(block))
    }

    /// The block of one region.
    pub fn body(self, region: usize) -> Block {
        self.region(region).unwrap_or_else(|| panic!("'{}' has an empty region", self.name()))
    }

    /// The blocks of its regions from number `first` on.
    pub(crate) fn bodies_from(self, first: usize) -> Vec<Block> {
        (first..self.region_count()).filter_map(|region| self.region(region)).collect()
    }

    /// Every op inside it, each before those that it holds.
    pub fn walk(self) -> Vec<Op> {
        self.blocks().into_iter().flat_map(Block::walk).collect()
    }

    /// The ops inside it that are `wanted`, each before those that it holds.
    pub fn find(self, wanted: impl Fn(Op) -> bool) -> Vec<Op> {
        self.blocks().into_iter().flat_map(|block| block.find(|_| true, &wanted)).collect()
    }

    /// The block that it is in.
    pub fn block(self) -> Option<Block> {
        let raw = ffi!(mlirOperationGetBlock(self.0));
        (!raw.ptr.is_null()).then_some(Block(raw))
    }

    /// The op that it is in.
    pub fn parent(self) -> Option<Op> {
        self.block()?.parent()
    }

    /// It and the ops around it, from the inside out.
    pub fn ancestors(self) -> impl Iterator<Item = Op> {
        std::iter::successors(Some(self), |op| op.parent())
    }

    /// It, or the op around it, that is directly in `block`.
    pub fn ancestor_in(self, block: Block) -> Option<Op> {
        self.ancestors().find(|op| op.block() == Some(block))
    }

    /// The op after it.
    pub fn next(self) -> Option<Op> {
        self.block().and_then(|_| Op::from_raw(ffi!(mlirOperationGetNextInBlock(self.0))))
    }

    /// Whether it comes before `other` in the same block.
    pub fn is_before(self, other: Op) -> bool {
        self.block().is_some() && self.block() == other.block() && ffi!(mlirOperationIsBeforeInBlock(self.0, other.0))
    }

    /// Whether it has no effect and no used result.
    pub fn is_dead(self) -> bool {
        ffi!(glue::metalxOperationIsDead(self.0))
    }

    pub(crate) fn detach(self) {
        assert!(!self.is_erased(), "'{}' is erased", self.name());
        assert!(!session::with(|session| session.is_root(self)), "a pass cannot move its module");
        if self.block().is_some() {
            ffi!(mlirOperationRemoveFromParent(self.0))
        }
    }

    /// Moves it to just before `other`.
    pub fn move_before(self, other: Op) {
        let block = other.block().expect("the other op is in a block");
        if self != other {
            self.detach();
            ffi!(mlirBlockInsertOwnedOperationBefore(block.0, other.0, self.0))
        }
    }

    /// A deep copy that is in no block yet. Values from outside it stay the same.
    pub fn duplicate(self) -> Op {
        Op(ffi!(mlirOperationClone(self.0)))
    }

    /// Takes it out of the IR. Its results must have no uses left when the pass ends.
    pub fn erase(self) {
        assert!(!session::with(|session| session.is_root(self)), "a pass cannot erase its module");
        if session::with(|session| session.erase(self)) {
            ffi!(glue::metalxOperationRetire(self.0))
        }
    }

    /// Whether it, or an op around it, has been erased.
    pub fn is_erased(self) -> bool {
        let outermost = self.ancestors().last().unwrap_or(self);
        session::with(|session| session.is_erased(outermost))
    }

    /// Makes the uses of its results refer to `values`, and erases it.
    pub fn replace_with(self, values: &[Value]) {
        let results = self.results();
        assert_eq!(results.len(), values.len(), "the replacement of '{}'", self.name());
        results.iter().zip(values).for_each(|(result, &value)| result.replace_with(value));
        self.erase();
    }

    /// Checks it and everything in it, emitting diagnostics.
    pub fn verify(self) -> bool {
        ffi!(mlirOperationVerify(self.0))
    }
}
