//! The GPU that a module is compiled for.

pub mod metal;
pub mod tiles;

use metalx_dialect::{Attr, Error, Op, Result};
pub use metalx_target::{MatrixInstruction, Target};

/// The target of `module`. A pass reads it once, and hands it to whatever decides by it.
pub fn of(module: Op) -> Result<Target> {
    let text = module.attr("metalx.target").and_then(Attr::as_str).unwrap_or("h100");
    text.parse().map_err(|cause| Error::at(module, format!("has an invalid target: {cause}")))
}

/// Whether `module` names its target.
pub fn has_target(module: Op) -> bool {
    module.attr("metalx.target").is_some()
}

/// Makes `target` the target of `module`.
pub fn set_target(module: Op, target: &Target) -> Result {
    target.validate().map_err(|cause| Error::at(module, format!("cannot be compiled: {cause}")))?;
    module.set_attr("metalx.target", Attr::string(&target.to_string()));
    Ok(())
}
