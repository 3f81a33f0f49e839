//! The dimension numbers of StableHLO's `gather` and `scatter`, which are the same under different names.

use metalx_dialect::ops::stablehlo::{GatherAxes, ScatterAxes};

/// The "slices" are a gather's result and a scatter's updates.
pub struct IndexingAxes {
    /// The axes of the slices that run along a window.
    pub window: Vec<usize>,
    /// The axes of the operand along which a window has one element, and the slices no axis.
    pub collapsed: Vec<usize>,
    /// The batch axes of the operand.
    pub batching: Vec<usize>,
    /// The axis of the indices for each of those.
    pub index_batching: Vec<usize>,
    /// The axis of the operand for each entry of an index vector.
    pub index_map: Vec<usize>,
    /// The axis of the indices along which one index vector lies.
    pub vector_axis: usize,
}

impl From<GatherAxes> for IndexingAxes {
    fn from(axes: GatherAxes) -> Self {
        IndexingAxes {
            window: axes.offset_dims,
            collapsed: axes.collapsed_slice_dims,
            batching: axes.operand_batching_dims,
            index_batching: axes.start_indices_batching_dims,
            index_map: axes.start_index_map,
            vector_axis: axes.index_vector_dim,
        }
    }
}

impl From<ScatterAxes> for IndexingAxes {
    fn from(axes: ScatterAxes) -> Self {
        IndexingAxes {
            window: axes.update_window_dims,
            collapsed: axes.inserted_window_dims,
            batching: axes.input_batching_dims,
            index_batching: axes.scatter_indices_batching_dims,
            index_map: axes.scatter_dims_to_operand_dims,
            vector_axis: axes.index_vector_dim,
        }
    }
}
