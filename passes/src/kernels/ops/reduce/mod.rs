//! `reduce`, and a `contract` that has no tile.
//!
//! Several threads, the *lanes* of a result, each combine some of its values, and then combine their totals. Which
//! threads those are follows from memory, because neighbouring threads should load neighbouring values:
//!
//! | Form | Neighbours in memory are | The lanes of a result are | They combine by |
//! |---|---|---|---|
//! | `rows` | values of one result | neighbouring threads | shuffles |
//! | `columns` | values of neighbouring results | threads some distance apart | threadgroup memory |
//!
//! `partial` has what both forms share.

mod columns;
mod partial;
mod rows;

use metalx_dialect::Op;

use self::partial::Reducer;
use crate::analysis::Body;
use crate::kernels::emit::Emitter;
use crate::target::metal::SIMD;

/// With at most this many lanes a result, the threads of a SIMD group take enough neighbouring results that the form
/// for rows coalesces too.
const FEW_LANES: i64 = 4;

pub fn lower(e: &Emitter, op: Op) {
    let body = Body::of(op);
    let reducer = Reducer::new(e, op, &body);
    let row_lanes = rows::choose_lanes(&reducer);
    let results_are_neighbours =
        reducer.results > 1 && body.main_axis().is_some_and(|axis| reducer.result_axes.contains(&axis));
    // The form for columns costs a team two barriers. That pays only if rows would read badly, from beyond the cache,
    // and there are several SIMD groups to share the work.
    let pays_in_team = row_lanes > FEW_LANES && !reducer.fits_cache() && e.threads > SIMD;
    if results_are_neighbours && (e.is_grid || pays_in_team) {
        columns::lower(&reducer);
    } else {
        rows::lower(&reducer, row_lanes);
    }
}
