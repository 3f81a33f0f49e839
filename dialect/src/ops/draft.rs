//! An op of a known kind that is being built.

use std::marker::PhantomData;

use super::OpView;
use crate::{Attr, NewOp, Type, Value};

/// An op that has all that it must have. It has a method for each attribute that it may have, and is made and inserted
/// once it is told its results.
#[must_use]
pub struct Draft<'a, V>(NewOp<'a>, PhantomData<V>);

impl<'a, V: OpView> Draft<'a, V> {
    pub(super) fn new(op: NewOp<'a>) -> Self {
        Draft(op, PhantomData)
    }

    pub(super) fn with(self, name: &str, attribute: Option<Attr>) -> Self {
        match attribute {
            Some(attribute) => Draft::new(self.0.attr(name, attribute)),
            None => self,
        }
    }

    /// Gives it each attribute of `other` that it does not have yet.
    pub fn like(self, other: V) -> Self {
        Draft::new(self.0.missing_attrs(other.into().attrs()))
    }

    /// Makes an op with results of these types.
    pub fn results(self, types: &[Type]) -> V {
        V::cast(self.0.results(types).build()).expect("an op has the name that it was built with")
    }

    /// Makes an op without results.
    pub fn finish(self) -> V {
        self.results(&[])
    }

    /// Makes an op with one result, and gives that.
    pub fn result(self, ty: Type) -> Value {
        self.0.result(ty)
    }

    /// The one result of a pure op without regions: folded, or taken from an equal op, if possible.
    pub fn value(self, ty: Type) -> Value {
        self.0.value(ty)
    }
}
