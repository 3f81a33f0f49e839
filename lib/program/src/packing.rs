//! Which arguments and results of a program are [packed](crate::Element::is_packable).
//!
//! One is if its view has just the packed size. In version 1 of the format, none was.

use crate::{Allocation, Program, TensorType, View};

impl Program {
    /// The bytes in which the kernels expect an argument. Its view is the first of its allocation.
    pub fn argument_bytes(&self, position: usize) -> u64 {
        let is_own = |view: &&View| self.allocations.get(view.allocation) == Some(&Allocation::Argument(position));
        stored_bytes(&self.arguments[position].ty, || self.views.iter().find(is_own))
    }

    /// The bytes in which the kernels leave a result.
    pub fn result_bytes(&self, position: usize) -> u64 {
        let result = &self.results[position];
        stored_bytes(&result.ty, || self.views.get(result.view))
    }

    pub(crate) fn has_packed_tensors(&self) -> bool {
        self.arguments
            .iter()
            .enumerate()
            .any(|(position, argument)| self.argument_bytes(position) < argument.ty.bytes())
            || self.results.iter().enumerate().any(|(position, result)| self.result_bytes(position) < result.ty.bytes())
    }
}

fn stored_bytes<'a>(ty: &TensorType, view: impl FnOnce() -> Option<&'a View>) -> u64 {
    let is_packed = ty.element.is_packable() && view().is_some_and(|view| view.bytes == ty.packed_bytes());
    if is_packed { ty.packed_bytes() } else { ty.bytes() }
}
