//! Offsets for blocks of memory, such that two overlap only if their lifetimes do not.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::lifetimes::Span;

/// The offset of each request, a size with its lifetime; none for one that does not fit in `capacity`.
pub fn pack(requests: &[(i64, Span)], capacity: i64) -> Vec<Option<i64>> {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&request| (requests[request].1.0, Reverse(requests[request].0)));
    // The start and end of each free range.
    let mut holes = BTreeMap::from([(0, capacity)]);
    let mut alive: BinaryHeap<Reverse<(usize, i64, i64)>> = BinaryHeap::new();
    let mut offsets = vec![None; requests.len()];
    for request in order {
        let (size, (first, last)) = requests[request];
        while let Some(&Reverse((_, start, end))) = alive.peek().filter(|oldest| oldest.0.0 < first) {
            alive.pop();
            let end = holes.remove(&end).unwrap_or(end);
            let before = holes.range(..start).next_back().filter(|hole| *hole.1 == start);
            holes.insert(before.map_or(start, |hole| *hole.0), end);
        }
        let fitting = holes.iter().filter(|(start, end)| *end - *start >= size);
        let Some((&start, &end)) = fitting.min_by_key(|(start, end)| *end - *start) else { continue };
        offsets[request] = Some(start);
        if size > 0 {
            holes.remove(&start);
            holes.extend((start + size < end).then_some((start + size, end)));
            alive.push(Reverse((last, start, start + size)));
        }
    }
    offsets
}

/// The offset of each request, in memory that can be cut into pieces of at most `piece_bytes` without cutting a block.
/// The runtime does that where a device has no larger buffer. If a block is larger still, so may the pieces be.
pub fn pack_in_pieces(requests: &[(i64, Span)], piece_bytes: i64) -> Vec<i64> {
    let capacity = requests.iter().map(|request| request.0).fold(piece_bytes, i64::max);
    let (mut offsets, mut end) = (vec![0; requests.len()], 0);
    let mut waiting: Vec<usize> = (0..requests.len()).collect();
    while !waiting.is_empty() {
        let piece_start = end;
        let placed = pack(&waiting.iter().map(|&request| requests[request]).collect::<Vec<_>>(), capacity);
        for (request, offset) in std::mem::take(&mut waiting).into_iter().zip(placed) {
            let Some(offset) = offset else {
                waiting.push(request);
                continue;
            };
            offsets[request] = piece_start + offset;
            end = end.max(offsets[request] + requests[request].0);
        }
    }
    offsets
}

#[cfg(test)]
mod tests {
    use super::{pack, pack_in_pieces};

    #[test]
    fn no_block_crosses_from_one_piece_into_the_next() {
        // In one piece, the last block would overlap both the first and the second, and tie all three together.
        let requests = [(60, (0, 0)), (50, (0, 0)), (80, (1, 1))];
        assert_eq!(pack_in_pieces(&requests, 1000), [0, 60, 0]);
        assert_eq!(pack_in_pieces(&requests, 100), [0, 80, 0]);
    }

    #[test]
    fn memory_is_reused_only_after_its_last_use() {
        let requests = [(64, (0, 1)), (32, (1, 2)), (64, (2, 3)), (96, (4, 4)), (512, (4, 4))];
        assert_eq!(pack(&requests, 128), [Some(0), Some(64), Some(0), Some(0), None]);
    }
}
