//! The limits that hold for every target.

use metalx_program::{MAX_TABLE_BUFFERS, MAX_THREADGROUP_BYTES};
pub use metalx_target::metal::*;

/// The most buffers that the ops of one dispatch may name. Eight are left for the dispatch's own state.
pub const MAX_BUFFERS: usize = MAX_TABLE_BUFFERS - 8;

const _: () = assert!(THREADGROUP_BYTES == MAX_THREADGROUP_BYTES as i64, "programs are validated by the same limit");
