//! Cuts scratch memory that is larger than the device's largest buffer into several buffers.

use std::collections::HashSet;

use metalx_program::{ALIGNMENT, Allocation, Program, Step};

/// `program` with each scratch allocation of more than `limit` bytes cut into pieces, if it has any.
///
/// A cut lies where no view crosses, so views that shared bytes still do. The compiler leaves such places. A piece that
/// cannot be cut small enough stays too large, and loading then refuses it.
pub fn split(program: &Program, limit: u64) -> Option<Program> {
    let mut whole: HashSet<usize> = program.results.iter().map(|result| result.view).collect();
    add_swapped_views(&program.steps, &mut whole);
    let whole: HashSet<usize> = whole.into_iter().map(|view| program.views[view].allocation).collect();

    let mut split = None;
    for (index, allocation) in program.allocations.iter().enumerate() {
        if matches!(allocation, Allocation::Fresh(bytes) if *bytes > limit) && !whole.contains(&index) {
            cut(split.get_or_insert_with(|| program.clone()), index, limit);
        }
    }
    split
}

fn add_swapped_views(steps: &[Step], views: &mut HashSet<usize>) {
    for step in steps {
        match step {
            Step::Swap(first, second) => views.extend([first, second]),
            Step::Repeat { body, .. } | Step::Resume { body, .. } => add_swapped_views(body, views),
            Step::While { test: first, body: second, .. } | Step::If { then: first, otherwise: second, .. } => {
                add_swapped_views(first, views);
                add_swapped_views(second, views);
            }
            Step::Dispatch(_) | Step::Call(_) => {}
        }
    }
}

/// A range of an allocation, and the views that lie in it.
struct Piece {
    start: u64,
    end: u64,
    views: Vec<usize>,
}

/// Joins each piece to the one before it, if `joins` says so. They are in the order of their starts.
fn merge(pieces: Vec<Piece>, joins: impl Fn(&Piece, &Piece) -> bool) -> Vec<Piece> {
    let mut merged: Vec<Piece> = Vec::new();
    for piece in pieces {
        match merged.last_mut().filter(|last| joins(last, &piece)) {
            Some(last) => {
                last.end = last.end.max(piece.end);
                last.views.extend(piece.views);
            }
            None => merged.push(piece),
        }
    }
    merged
}

fn cut(program: &mut Program, allocation: usize, limit: u64) {
    let mut views = Vec::new();
    for (id, view) in program.views.iter().enumerate().filter(|(_, view)| view.allocation == allocation) {
        let end = (view.offset + view.bytes).checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
        views.push(Piece { start: view.offset, end, views: vec![id] });
    }
    views.sort_by_key(|view| view.start);
    let indivisible = merge(views, |last, next| next.start < last.end);
    let pieces = merge(indivisible, |last, next| next.end - last.start <= limit);

    program.allocations[allocation] = Allocation::Fresh(0);
    for piece in pieces {
        for id in piece.views {
            program.views[id].allocation = program.allocations.len();
            program.views[id].offset -= piece.start;
        }
        program.allocations.push(Allocation::Fresh(piece.end - piece.start));
    }
}
