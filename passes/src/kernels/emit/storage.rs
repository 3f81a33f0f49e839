//! Where the tensors of a team lie in its kernel.
//!
//! The plan stage names memory for every tensor of a team: a buffer of the host, a private array, or a view of the
//! team's threadgroup memory. It plans for one team. Here that memory is found or made in the kernel, where several
//! small teams may share a threadgroup.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::ops::{self, Loop, Team};
use metalx_dialect::{Attr, Op, Space, Value};
use rustc_hash::FxHashMap;

use super::kernel::KernelBuilder;
use crate::analysis::{instance_axes, tensor_ops};
use crate::util::{other_axes, pick};

/// One team's part of some memory of the kernel.
#[derive(Clone)]
pub struct Array {
    pub memory: Value,
    /// The position of the team's first element.
    pub base: Expr,
}

/// Where a tensor lies.
#[derive(Clone)]
pub struct Storage {
    array: Array,
    shape: Vec<i64>,
    /// The tensor's axes that the array has, in row-major order. A buffer has all of them. A team's own memory holds
    /// only that team's elements, so it lacks the axes that the team's point fixes.
    axes: Vec<usize>,
    /// The elements, if the tensor is a constant.
    pub constant: Option<Attr>,
}

impl Storage {
    pub fn memory(&self) -> Value {
        self.array.memory
    }

    pub fn space(&self) -> Space {
        self.array.memory.ty().space()
    }

    /// The position in [`Storage::memory`] of the element at `index`.
    pub fn position(&self, index: &[Expr]) -> Expr {
        flatten(&pick(index, &self.axes), &pick(&self.shape, &self.axes)) + &self.array.base
    }
}

/// The host's buffers that a team names, each as often as it does.
pub fn device_buffers(team: Team) -> Vec<Value> {
    let memories = tensor_ops(team.body()).into_iter().filter_map(tensor_and_memory).map(|(_, memory)| memory);
    memories.filter(|memory| memory.ty().space() == Space::Device).collect()
}

/// The tensor for which `op` names memory, with that memory, if it does.
fn tensor_and_memory(op: Op) -> Option<(Value, Value)> {
    let contents = ops::Contents::cast(op).map(|contents| (contents.result(), contents.memory()));
    contents.or_else(|| ops::Keep::cast(op).map(|keep| (keep.tensor(), keep.memory())))
}

/// The array in the kernel for each memory that the plan names for `team`. `slot` is the team's position among those
/// of its threadgroup.
///
/// Threadgroup memory holds all the tensors of slot 0, then all those of slot 1, and so on. With 96 bytes a team, a
/// tensor that is planned at byte 32 lies at bytes 32, 128, 224 and on. One array covers all of these, and a team's
/// `base` skips the slots before its own.
pub fn make_arrays(kernel: &KernelBuilder, team: Team, slot: &Expr) -> FxHashMap<Value, Array> {
    let planned_ops = team.body().ops();
    let bytes_per_team =
        planned_ops.iter().find_map(|&op| ops::Alloc::cast(op)).map_or(0, |alloc| alloc.result().ty().bytes());
    let last_slot = slot.range().1;
    let bytes_of_other_teams = last_slot * bytes_per_team;
    kernel.reserve_for_tensors(bytes_per_team + bytes_of_other_teams);

    let mut arrays = FxHashMap::default();
    for op in planned_ops {
        if let Some(planned) = ops::Private::cast(op).map(ops::Private::result) {
            let memory = kernel.private_array(planned.ty().count(), planned.element());
            arrays.insert(planned, Array { memory, base: 0.into() });
        } else if let Some(view) = ops::View::cast(op) {
            let planned = view.result();
            let element = planned.element();
            let length = planned.ty().count() + bytes_of_other_teams / element.bytes();
            let memory = kernel.strided_array(view.offset(), length, element, planned.ty().bytes());
            arrays.insert(planned, Array { memory, base: slot * (bytes_per_team / element.bytes()) });
        }
    }
    for host in device_buffers(team) {
        arrays.insert(host, Array { memory: kernel.buffer(host), base: 0.into() });
    }
    arrays
}

/// The storage of each tensor that `team` reads or computes.
pub fn storage_of_tensors(team: Team, arrays: &FxHashMap<Value, Array>) -> FxHashMap<Value, Storage> {
    let mut storage_of = FxHashMap::default();
    for (tensor, planned) in tensor_ops(team.body()).into_iter().filter_map(tensor_and_memory) {
        let shape = tensor.shape();
        let fixed_axes = if planned.ty().space() == Space::Device { Vec::new() } else { instance_axes(tensor) };
        let storage = Storage {
            array: arrays[&planned].clone(),
            axes: other_axes(shape.len(), &fixed_axes),
            shape,
            constant: ops::Data::defining(planned).map(ops::Data::value),
        };
        // A carried tensor is updated in place, so the loop's block arguments lie where its result does.
        let arguments = tensor.op().and_then(Loop::cast).map(|carrier| carrier.views(tensor.number()));
        for value in arguments.into_iter().flatten().chain([tensor]) {
            storage_of.insert(value, storage.clone());
        }
    }
    storage_of
}
