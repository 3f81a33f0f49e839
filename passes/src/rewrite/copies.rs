//! Copies of whole tensors.

use metalx_dialect::{Attr, Builder, Op, Value};

/// A copy of `value`, just before `user`.
pub fn copy_before(value: Value, user: Op) -> Value {
    let b = Builder::before(user);
    b.located(b.location().named("copy"), || b.map(&value.shape(), |index| b.read(value, index)))
}

/// A copy of `value` inside a team, whose point fixes `axes`.
pub fn copy_in_team(value: Value, axes: &[usize], before: Op) -> Value {
    let copy = copy_before(value, before);
    if let Some(op) = copy.op().filter(|_| !axes.is_empty()) {
        let axes = Attr::axes(axes);
        op.set_attr("axes", axes);
        op.set_attr("result_axes", Attr::array([axes]));
    }
    copy
}
