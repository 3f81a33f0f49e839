//! A target as the module's attribute `metalx.target`.

use std::cell::RefCell;
use std::hash::BuildHasher;

use metalx_dialect::ops::annotations::TARGET;
use metalx_dialect::{Attr, Error, Op, Result, Type};
use rustc_hash::FxBuildHasher;
use serde_json::Value as Figure;

use super::Target;

thread_local! {
    /// The target that was read last, by the identity of its attribute. Reading it again for each of twenty passes would
    /// be a third of a small program's compile time. MLIR makes equal attributes one, and keeps it as long as its
    /// context; and each compilation has a thread of its own, so an identity never comes to mean another attribute.
    static LAST_READ: RefCell<Option<(u64, Target)>> = const { RefCell::new(None) };
}

/// The target of `module`. A pass reads it once, and hands it to whatever decides by it.
///
/// A module that names none gets that of `METALX_TARGET`, which is recorded on it. Failing that it is for `m1`.
pub fn of(module: Op) -> Result<Target> {
    let Some(attribute) = TARGET.get(module) else {
        let named =
            Target::from_environment().map_err(|cause| Error::at(module, format!("cannot be compiled: {cause}")))?;
        return named.map_or(Ok(Target::default()), |target| set_target(module, &target).map(|()| target));
    };
    let identity = FxBuildHasher.hash_one(attribute);
    if let Some((_, target)) = LAST_READ.with_borrow(|last| last.clone().filter(|last| last.0 == identity)) {
        return Ok(target);
    }
    let target = read(attribute).map_err(|cause| Error::at(module, format!("has an invalid target: {cause}")))?;
    LAST_READ.set(Some((identity, target.clone())));
    Ok(target)
}

/// Whether `module` names its target.
pub fn has_target(module: Op) -> bool {
    TARGET.is_on(module)
}

/// Makes `target` the target of `module`.
pub fn set_target(module: Op, target: &Target) -> Result {
    target.validate().map_err(|cause| Error::at(module, format!("cannot be compiled: {cause}")))?;
    let attribute = Attr::target(&target.name, to_attribute(&target.figures().into()));
    TARGET.set(module, attribute.ok_or_else(|| Error::at(module, "is in a context without the metalx dialect"))?);
    Ok(())
}

fn read(attribute: Attr) -> std::result::Result<Target, String> {
    let (profile, figures) = attribute.as_target().ok_or("it is not a #metalx.target")?;
    let figure = |(name, value): (_, Attr)| match to_figure(value) {
        Some(figure) => Ok((name, figure)),
        None => Err(format!("its {name} cannot be {value}")),
    };
    let figures: Vec<_> = figures.entries().into_iter().map(figure).collect::<std::result::Result<_, _>>()?;
    Target::from_figures(&profile, figures).map_err(|cause| cause.to_string())
}

fn to_attribute(figure: &Figure) -> Attr {
    match figure {
        Figure::Bool(holds) => Attr::bool(*holds),
        Figure::String(word) => Attr::string(word),
        Figure::Array(items) => Attr::array(items.iter().map(to_attribute)),
        Figure::Object(fields) => {
            Attr::dictionary(&Vec::from_iter(fields.iter().map(|(name, value)| (name.as_str(), to_attribute(value)))))
        }
        Figure::Number(_) | Figure::Null => match figure.as_i64() {
            Some(count) => Attr::int(count),
            None => Attr::float(Type::f64(), figure.as_f64().expect("the figures of a valid target are finite")),
        },
    }
}

/// The value of an attribute of any kind that [`to_attribute`] makes.
fn to_figure(attribute: Attr) -> Option<Figure> {
    if let Some(integer) = attribute.as_int() {
        Some(if attribute.ty().is_bool() { Figure::Bool(integer != 0) } else { integer.into() })
    } else if let Some(amount) = attribute.as_float() {
        Some(amount.into())
    } else if let Some(items) = attribute.as_array() {
        items.into_iter().map(to_figure).collect()
    } else if attribute.is_dictionary() {
        attribute.entries().into_iter().map(|(name, value)| Some((name, to_figure(value)?))).collect()
    } else {
        attribute.as_str().map(Figure::from)
    }
}
