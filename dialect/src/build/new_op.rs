//! The description of an op that is being built.

use mlir_sys::*;

use super::Builder;
use crate::ir::{ffi, string_ref};
use crate::{Attr, Block, Op, Type, Value};

/// An op that is being described; [`NewOp::build`] or [`NewOp::value`] makes it.
///
/// This is for an op whose name is known only at run time. Any other is built through its [view](crate::ops).
#[must_use]
pub struct NewOp<'a> {
    builder: &'a Builder,
    name: &'a str,
    operands: Vec<MlirValue>,
    results: Vec<MlirType>,
    attributes: Vec<MlirNamedAttribute>,
    regions: Vec<Block>,
}

impl<'a> NewOp<'a> {
    pub(super) fn new(builder: &'a Builder, name: &'a str) -> Self {
        NewOp { builder, name, operands: vec![], results: vec![], attributes: vec![], regions: vec![] }
    }

    /// Appends operands.
    pub fn operands(mut self, values: &[Value]) -> Self {
        self.operands.extend(values.iter().map(|value| value.0));
        self
    }

    /// Appends results.
    pub fn results(mut self, types: &[Type]) -> Self {
        self.results.extend(types.iter().map(|ty| ty.0));
        self
    }

    /// Sets an attribute.
    pub fn attr(self, name: &str, value: Attr) -> Self {
        self.set(value.named(name))
    }

    fn set(mut self, attribute: MlirNamedAttribute) -> Self {
        self.attributes.retain(|earlier| earlier.name.ptr != attribute.name.ptr);
        self.attributes.push(attribute);
        self
    }

    /// Adds those entries of a dictionary that it has no attribute for.
    pub(crate) fn missing_attrs(mut self, dictionary: Attr) -> Self {
        for attribute in dictionary.named_attributes() {
            if self.attributes.iter().all(|earlier| earlier.name.ptr != attribute.name.ptr) {
                self.attributes.push(attribute);
            }
        }
        self
    }

    /// Sets an attribute for every entry of a dictionary.
    pub fn attrs(self, dictionary: Attr) -> Self {
        dictionary.named_attributes().fold(self, Self::set)
    }

    /// Appends a region of `block`, which leaves the op that it was in.
    pub fn region(mut self, block: Block) -> Self {
        assert!(!self.regions.contains(&block), "a block can be only one region");
        self.regions.push(block);
        self
    }

    /// Appends a region for each block.
    pub fn regions(self, blocks: impl IntoIterator<Item = Block>) -> Self {
        blocks.into_iter().fold(self, Self::region)
    }

    fn create(&self) -> Op {
        let region_of = |block: &Block| {
            if block.parent().is_some() {
                ffi!(mlirBlockDetach(block.0));
            }
            let region = ffi!(mlirRegionCreate());
            ffi!(mlirRegionAppendOwnedBlock(region, block.0));
            region
        };
        let regions: Vec<MlirRegion> = self.regions.iter().map(region_of).collect();
        let mut state = ffi!(mlirOperationStateGet(string_ref(self.name), self.builder.location().0));
        let state = &raw mut state;
        ffi!(mlirOperationStateAddOperands(state, self.operands.len() as isize, self.operands.as_ptr()));
        ffi!(mlirOperationStateAddResults(state, self.results.len() as isize, self.results.as_ptr()));
        ffi!(mlirOperationStateAddAttributes(state, self.attributes.len() as isize, self.attributes.as_ptr()));
        ffi!(mlirOperationStateAddOwnedRegions(state, regions.len() as isize, regions.as_ptr()));
        Op(ffi!(mlirOperationCreate(state)))
    }

    /// Makes and inserts the op.
    pub fn build(self) -> Op {
        self.builder.insert(self.create())
    }

    /// Makes and inserts the op, and gives its one result, of type `ty`.
    pub fn result(self, ty: Type) -> Value {
        self.results(&[ty]).build().result(0)
    }

    /// The one result, of type `ty`, of a pure op without regions: folded, or taken from an equal op, if possible.
    pub fn value(self, ty: Type) -> Value {
        assert!(self.regions.is_empty(), "an op with regions is not compared");
        let op = self.results(&[ty]);
        op.builder.intern(op.create())
    }
}
