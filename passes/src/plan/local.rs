//! Memory for the tensors that never leave a team.
//!
//! A team of one thread keeps them in private arrays. A larger one keeps a single element in every thread and anything
//! more in threadgroup memory. What does not fit goes to device memory.

use metalx_dialect::{Attr, Builder, Space, Type, Value};

use super::lifetimes::Timeline;
use super::packing::pack;
use crate::analysis::{Team, elements_per_team, instance_axes};
use crate::target::machine::{PRIVATE_BYTES, TENSOR_BYTES};
use crate::util::ceil_div;

/// The alignment of a wide access.
const ALIGNMENT: i64 = 16;

/// The memory for each of `sets`, made at the start of the team; none for a set that must go to device memory.
pub fn place(team: Team, size: i64, sets: &[&[Value]]) -> Vec<Option<Value>> {
    let b = Builder::before(team.0.body(0).first().expect("a team ends with a yield"));
    let results: Vec<Value> =
        sets.iter().map(|set| *set.iter().find(|value| value.op().is_some()).expect("a result")).collect();
    let bytes =
        |set: usize| ceil_div(elements_per_team(results[set]) * results[set].element().bytes(), ALIGNMENT) * ALIGNMENT;
    let memory =
        |set: usize, space: Space| Type::memory(elements_per_team(results[set]).max(1), results[set].element(), space);
    let is_repeated = |set: usize| team.instances() > 1 && instance_axes(results[set]).is_empty();
    let mut order: Vec<usize> = (0..sets.len()).collect();
    order.sort_by_key(|&set| (!is_repeated(set), bytes(set)));

    let (mut memories, mut shared, mut private_bytes) = (vec![None; sets.len()], Vec::new(), 0);
    for set in order {
        let is_scalar = elements_per_team(results[set]) <= 1;
        private_bytes += if is_scalar { 0 } else { bytes(set) };
        if is_scalar || (size == 1 && (private_bytes <= PRIVATE_BYTES || is_repeated(set))) {
            memories[set] = Some(b.op("metalx.private").result(memory(set, Space::Thread)));
        } else if size > 1 {
            shared.push(set);
        }
    }

    // Sharing memory costs barriers, so it waits until there is a shortage. What must stay comes first, for good.
    let room = TENSOR_BYTES / (team.threads() / size);
    let is_short = shared.iter().map(|&set| bytes(set)).sum::<i64>() > room / 2;
    let timeline = Timeline::of(team.0.body(0));
    let span = |set: usize| if is_short && !is_repeated(set) { timeline.span(sets[set]) } else { (0, usize::MAX) };
    let offsets = pack(&shared.iter().map(|&set| (bytes(set), span(set))).collect::<Vec<_>>(), room);
    let placed: Vec<(usize, i64)> =
        shared.into_iter().zip(offsets).filter_map(|(set, offset)| Some((set, offset?))).collect();
    if let Some(total) = placed.iter().map(|&(set, offset)| offset + bytes(set)).max() {
        let all = b.op("metalx.alloc").result(Type::memory(total, Type::int(8), Space::Threadgroup));
        for (set, offset) in placed {
            let view = b.op("metalx.view").operands(&[all]).attr("offset", Attr::int(offset));
            memories[set] = Some(view.result(memory(set, Space::Threadgroup)));
        }
    }
    memories
}
