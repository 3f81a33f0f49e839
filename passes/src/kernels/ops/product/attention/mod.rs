//! `attention`, in the manner of FlashAttention: a threadgroup takes a tile of queries through the keys, a tile of those
//! at a time, and never stores a score in device memory.
//!
//! | File | Job |
//! |---|---|
//! | `queries` | A threadgroup's rows: which thread has what, the scores of a tile of keys, and storing the results |
//! | `values` | Multiplying a tile of weights by the values |
//! | `keys` | The loop over the tiles of keys, without those that a mask hides |
//! | `softmax` | The kinds `mean` and `statistics`, which keep a running maximum |
//!
//! The kind `sum` needs no more than the first three, and is here.

mod keys;
mod queries;
mod softmax;
mod values;

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::ops::{Attention, AttentionKind, math};
use metalx_dialect::{Op, Type, Value};

use crate::analysis::attention::Products;
use crate::kernels::emit::Emitter;
use queries::{OwnQueries, Shape};

pub fn lower(e: &Emitter, op: Op) {
    let op = Attention::cast(op).expect("the op is an attention");
    let products = &Products::of(op);
    let shape = Shape::new(op, products);
    let order = shape.threadgroups(&products.output);
    e.for_each_round(order.iter().product(), 0, |group| {
        let own = &OwnQueries::new(e, op, products, shape, &unflatten(&group, &order));
        match op.kind() {
            AttentionKind::Mean => softmax::mean(own),
            AttentionKind::Statistics => softmax::statistics(own),
            AttentionKind::Sum if products.output.size()[1] == 1 => sum_rows(own),
            AttentionKind::Sum => sum_values(own),
        }
    });
}

/// A `sum` with one column. Each lane adds up its own terms.
fn sum_rows(own: &OwnQueries) {
    let (b, zero) = (own.b(), own.b().zero(Type::f32()));
    let sum = own.for_visible_tiles(&[zero], |first_key, sum| {
        let terms = own.at_own_keys(first_key, 2, 0.0);
        vec![terms.iter().fold(sum[0], |sum, term| b.apply(math::Fma::NAME, &[term[0], term[1], sum]))]
    });
    own.finish_row(vec![own.sum_row(sum[0])]);
}

/// A `sum` with columns. Nothing rescales the sums, so they stay in fragments until the last key.
fn sum_values(own: &OwnQueries) {
    let panels = || 0..own.shape.panels;
    let zeros: Vec<Vec<Value>> = panels().map(|_| own.zero_panel()).collect();
    let per_panel = zeros[0].len();
    let add_tile = |first_key: &Expr, sums: &[Value]| -> Vec<Value> {
        let weights = own.own_xs(first_key, 0.0);
        // The weights stay in the exchange for all panels.
        let unstaged = |panel: i64| Some(&weights[..]).filter(|_| panel == 0);
        let add = |(panel, sums)| own.add_weighted_values(sums, unstaged(panel), first_key, panel);
        panels().zip(sums.chunks(per_panel)).flat_map(add).collect()
    };
    let mut sums = zeros.concat();
    if own.shape.panel.cooperative {
        // These sums are updated in place.
        own.for_visible_tiles(&[], |first_key, _| {
            add_tile(first_key, &sums);
            Vec::new()
        });
    } else {
        sums = own.for_visible_tiles(&sums, add_tile);
    }
    let columns = sums.chunks(per_panel).flat_map(|panel| own.fragments_to_lanes(own.shape.panel, panel));
    own.finish_columns(&columns.collect::<Vec<Value>>());
}
