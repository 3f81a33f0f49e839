//! Dead code elimination.

use metalx_dialect::Block;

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
