//! Where the tensors of a team lie in its kernel.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::{Attr, Op, Space, Value};
use rustc_hash::FxHashMap;

use super::kernel::Kernel;
use crate::analysis::{Loop, Team, instance_axes, tensor_ops};
use crate::util::{other_axes, pick};

/// Where a tensor lies.
#[derive(Clone)]
pub struct Home {
    pub memory: Value,
    /// The position of this team's first element.
    pub base: Expr,
    /// The axes that the memory has: a team's own memory lacks those that its point fixes.
    axes: Vec<usize>,
    /// The elements, if they are known.
    pub constant: Option<Attr>,
}

impl Home {
    pub fn space(&self) -> Space {
        self.memory.ty().space()
    }

    pub fn position(&self, tensor: Value, index: &[Expr]) -> Expr {
        flatten(&pick(index, &self.axes), &pick(&tensor.shape(), &self.axes)) + &self.base
    }
}

/// Makes the team's own memory. Teams that share a threadgroup each have a stretch of its memory, by their `slot`.
pub fn memories(k: &Kernel, team: Team, slot: &Expr) -> FxHashMap<Value, (Value, Expr)> {
    let ops = team.0.body(0).ops();
    let stride = ops.iter().find(|op| op.is("metalx.alloc")).map_or(0, |all| all.result(0).ty().bytes());
    let others = slot.range().1 * stride;
    k.reserve(stride + others);
    let make = |op: &Op| {
        let ty = op.results().first()?.ty();
        let (element, size) = (ty.element(), ty.element().bytes());
        let memory = match op.name() {
            "metalx.private" => (k.private(ty.count(), element), 0.into()),
            "metalx.view" => {
                (k.shared(op.int("offset"), ty.count() + others / size, element, ty.bytes()), slot * (stride / size))
            }
            _ => return None,
        };
        Some((op.result(0), memory))
    };
    let mut memories: FxHashMap<_, _> = ops.iter().filter_map(make).collect();
    for host in super::lower_teams::buffers(team) {
        memories.insert(host, (k.buffer(host), 0.into()));
    }
    memories
}

pub fn homes(team: Team, memories: &FxHashMap<Value, (Value, Expr)>) -> FxHashMap<Value, Home> {
    let mut homes = FxHashMap::default();
    for op in tensor_ops(team.0.body(0)) {
        let (tensor, planned) = match op.name() {
            "metalx.contents" => (op.result(0), op.operand(0)),
            "metalx.keep" => (op.operand(0), op.operand(1)),
            _ => continue,
        };
        let (memory, base) = memories[&planned].clone();
        let fixed = if planned.ty().space() == Space::Device { Vec::new() } else { instance_axes(tensor) };
        let constant = planned.defined_by("metalx.data").and_then(|data| data.attr("value"));
        let home = Home { memory, base, axes: other_axes(tensor.shape().len(), &fixed), constant };
        let views = tensor.op().and_then(Loop::of).map(|carrier| carrier.views(tensor.number())).unwrap_or_default();
        homes.extend(views.into_iter().chain([tensor]).map(|value| (value, home.clone())));
    }
    homes
}
