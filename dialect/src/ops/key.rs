//! Attributes that lie on an op which does not declare them, or in a dictionary.

use super::{FromAttr, Reading, typed};
use crate::{Attr, Op};

/// The name of an attribute whose value is a `T`.
pub struct Key<T> {
    name: &'static str,
    write: fn(&T) -> Attr,
}

impl<T: FromAttr> Key<T> {
    pub(super) const fn new(name: &'static str, write: fn(&T) -> Attr) -> Self {
        Key { name, write }
    }

    /// Its name in the IR.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its value on `op`, for a key of metalx's, whose values are verified.
    pub fn get(&self, op: impl Into<Op>) -> Option<T> {
        let op = op.into();
        typed::trusted(op, self.read(op))
    }

    /// Its value on `op`, or why that cannot be read. This is for the keys of other producers.
    pub fn read(&self, op: impl Into<Op>) -> Reading<Option<T>> {
        typed::optional(op.into(), self.name)
    }

    /// Its value in a dictionary, or why that cannot be read.
    pub fn entry(&self, dictionary: Attr) -> Reading<Option<T>> {
        typed::read(dictionary.get(self.name), self.name)
    }

    /// Whether `op` has it.
    pub fn is_on(&self, op: impl Into<Op>) -> bool {
        op.into().attr(self.name).is_some()
    }

    /// Gives it a value on `op`.
    pub fn set(&self, op: impl Into<Op>, value: impl Into<T>) {
        op.into().set_attr(self.name, (self.write)(&value.into()))
    }

    /// Takes it off `op`.
    pub fn remove(&self, op: impl Into<Op>) {
        op.into().remove_attr(self.name)
    }
}

/// The name of an attribute whose presence is its meaning.
pub struct Mark(&'static str);

impl Mark {
    pub(super) const fn new(name: &'static str) -> Mark {
        Mark(name)
    }

    /// Whether `op` has it.
    pub fn is_on(&self, op: impl Into<Op>) -> bool {
        op.into().attr(self.0).is_some()
    }

    /// Puts it on `op`.
    pub fn set(&self, op: impl Into<Op>) {
        op.into().set_attr(self.0, Attr::unit())
    }

    /// Takes it off `op`.
    pub fn remove(&self, op: impl Into<Op>) {
        op.into().remove_attr(self.0)
    }
}
