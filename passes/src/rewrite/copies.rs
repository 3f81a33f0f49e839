//! Copies of whole tensors.

use metalx_dialect::ops::Map;
use metalx_dialect::{Builder, Op, Value};

/// A copy of `value`, just before `user`.
pub fn copy_before(value: Value, user: Op) -> Value {
    let b = Builder::before(user);
    b.located(b.location().named("copy"), || b.map(&value.shape(), |index| b.read(value, index)))
}

/// A copy of `value` inside a team, whose point fixes `axes`.
pub fn copy_in_team(value: Value, axes: &[usize], before: Op) -> Value {
    let copy = copy_before(value, before);
    if let Some(map) = Map::defining(copy).filter(|_| !axes.is_empty()) {
        map.set_axes(axes);
        map.set_result_axes(&[axes.to_vec()]);
    }
    copy
}
