//! Tiled products of matrices on the grid: `contract` and `attention`. `docs/products.md` gives the overview.
//!
//! The work is cut up at three levels. A threadgroup computes a *tile* of the result, each of its SIMD groups a
//! *subtile*, and each matrix instruction a *fragment* of 8 by 8. The summed axes, taken as one, are the *depth*. A
//! *side* is 0 for the left factor and the rows, and 1 for the right factor and the columns.
//!
//! Each file imports only from those above it here.
//!
//! | File | Job |
//! |---|---|
//! | `span` | Where a tile lies along the rows or the columns |
//! | `slab` | The part of a factor that one step along the depth needs, staged in threadgroup memory |
//! | `cooperative` | A whole tile's sums, held by the threadgroup for Metal 4's tensor ops |
//! | `sums` | A subtile's sums in registers, and multiplying staged factors into them |
//! | `prefetch` | Keeping the wait for the next slabs behind this step's arithmetic |
//! | `main_loop` | The loop along the depth |
//! | `contract`, `attention` | The two ops |

mod attention;
mod contract;
mod cooperative;
mod main_loop;
mod prefetch;
mod slab;
mod span;
mod sums;

pub use attention::lower as lower_attention;
pub use contract::lower as lower_contract;
