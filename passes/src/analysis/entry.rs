//! The function that is compiled.

use metalx_dialect::ops::{Kernel, func};
use metalx_dialect::{Block, Error, Op, Result};

/// The function that is compiled.
pub fn main_function(module: Op) -> Result<Op> {
    let is_main = |&op: &Op| {
        let readable = func::Func::cast(op).filter(|function| function.check().is_ok());
        readable.is_some_and(|function| function.sym_name() == "main" && function.body().is_some())
    };
    module.body(0).ops().into_iter().find(is_main).ok_or_else(|| Error::at(module, "has no function named 'main'"))
}

/// The block of the function that is compiled.
pub fn main_block(module: Op) -> Result<Block> {
    Ok(main_function(module)?.body(0))
}

/// The kernels of a module.
pub fn kernels(module: Op) -> impl Iterator<Item = Kernel> {
    module.body(0).ops().into_iter().filter_map(Kernel::cast)
}
