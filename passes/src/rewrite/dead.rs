//! Dead code elimination.

use metalx_dialect::{Block, Builder, ops};

/// Erases the ops in `block`, at any depth, that have no effect and no use.
pub fn erase_dead(block: Block) {
    for op in block.ops().into_iter().rev() {
        if op.is_dead() {
            op.erase();
        } else {
            op.blocks().into_iter().for_each(erase_dead);
        }
    }
}

/// Frees a block that was built for an analysis and belongs to no op. Only ops can be erased, so it is given one.
pub fn discard(b: &Builder, block: Block) {
    ops::Map::build(b, block).finish().erase();
}
