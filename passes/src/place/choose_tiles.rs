//! `metalx-choose-tiles`: each product of matrices gets the `tile` that is estimated to be quickest. One with too few
//! tiles to fill the GPU is split along its depth, and a `reduce` sums the parts.
//!
//! The module's attribute `metalx.tiles` overrides the choice. It lists, with commas between them, any of: a size such
//! as `64x64x16` (rows, columns, depth); SIMD groups such as `2x2`; `buffers=2`; `parts=4`; and `scalar`, which does
//! without `simdgroup_matrix`.

use metalx_dialect::{Attr, Error, Op, Pass, Result};

use super::split_reductions::split;
use crate::analysis::forms::{is_small_in_loop, matrix_shape};
use crate::analysis::product::Product;
use crate::analysis::{Body, Reduction, main_block, tensor_ops};
use crate::target::Target;
use crate::target::machine::{BANDWIDTH, CORE_FLOPS, CORES, LAUNCH};
use crate::target::tiles::{Tile, for_attention, table};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-choose-tiles", summary: "Choose how matrix products are tiled", run };

/// Nanoseconds that a threadgroup waits in each step, for its loads and its barriers.
const STEP: f64 = 250.0;
/// The steps that starting a tile and storing it are worth.
const ENDS: f64 = 2.0;
/// The least depth of a part, and the most parts.
const PARTS: (i64, i64) = (128, 512);

/// What `metalx.tiles` asks for.
#[derive(Default)]
struct Wishes {
    size: Option<[i64; 3]>,
    groups: Option<[i64; 2]>,
    buffers: Option<i64>,
    parts: Option<i64>,
    scalar: bool,
}

impl Wishes {
    /// The wishes in `text`, or the first word that is none.
    fn parse(text: &str) -> std::result::Result<Wishes, &str> {
        let mut wishes = Wishes::default();
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let (key, value) = word.split_once('=').unwrap_or(("", word));
            let numbers: Option<Vec<i64>> = value.split('x').map(|number| number.parse().ok()).collect();
            match (key, numbers.as_deref()) {
                ("", Some(&[rows, columns, depth])) => wishes.size = Some([rows, columns, depth]),
                ("", Some(&[down, across])) => wishes.groups = Some([down, across]),
                ("buffers", Some(&[buffers @ 1..=2])) => wishes.buffers = Some(buffers),
                ("parts", Some(&[parts @ 1..=4096])) => wishes.parts = Some(parts),
                _ if word == "scalar" => wishes.scalar = true,
                _ => return Err(word),
            }
        }
        Ok(wishes)
    }

    fn apply(&self, mut tile: Tile) -> Tile {
        if let Some([rows, columns, depth]) = self.size {
            tile = Tile { size: [rows, columns], depth, groups: [2, 2], buffers: 1, ..tile };
        }
        Tile { groups: self.groups.unwrap_or(tile.groups), buffers: self.buffers.unwrap_or(tile.buffers), ..tile }
    }
}

fn run(module: Op) -> Result {
    let target = crate::target::of(module)?;
    let wishes = Wishes::parse(module.attr("metalx.tiles").and_then(Attr::as_str).unwrap_or("")).map_err(|word| {
        Error::at(module, format!("asks for tiles with {word:?}; write as in 64x64x16,2x2,buffers=1,parts=4,scalar"))
    })?;
    for op in tensor_ops(main_block(module)?) {
        if matrix_shape(op).is_some() && op.result(0).ty().count() > 0 {
            choose(&target, op, &wishes)?;
        } else if op.is("metalx.attention") {
            let [scores, _] = Product::of_attention(op);
            for_attention(&target, scores.factor, !wishes.scalar).record(op);
        }
    }
    Ok(())
}

fn choose(target: &Target, op: Op, wishes: &Wishes) -> Result {
    let product = Product::of(op);
    let depth = product.count(&product.depth);
    let most = if is_small_in_loop(op) { 1 } else { (depth / PARTS.0).clamp(1, PARTS.1) };
    let counts = wishes.parts.map_or_else(|| (0..=most.ilog2()).map(|bit| 1 << bit).collect(), |parts| vec![parts]);
    let mut options = Vec::new();
    for (tile, efficiency) in table(target, product.factor, !wishes.scalar) {
        let tile = wishes.apply(tile);
        for stretch in counts.iter().map(|&parts| stretch(depth, parts, tile.depth)) {
            options.push((tile.fault(product.factor), time(&product, tile, efficiency, stretch), tile, stretch));
        }
    }
    let best = options.into_iter().min_by(|a, b| a.0.is_some().cmp(&b.0.is_some()).then(a.1.total_cmp(&b.1)));
    let (fault, _, tile, stretch) = best.expect("the table has tiles");
    if let Some(fault) = fault {
        return Err(Error::at(op, format!("cannot have the tile that was asked for: {fault}")));
    }
    if stretch >= depth {
        tile.record(op);
        return Ok(());
    }
    let total = split(Reduction(op), stretch, true);
    let parts = Body::of(total[0].op().expect("a reduce sums the parts")).reads[0].tensor;
    tile.record(parts.op().expect("a contract gives the parts"));
    op.replace_with(&total);
    Ok(())
}

/// The depth of each of about `parts` parts: whole steps, and a divisor of `depth` if one is near.
fn stretch(depth: i64, parts: i64, step: i64) -> i64 {
    let divisor = (parts..parts + ceil_div(parts, 2)).find(|count| depth % (count * step) == 0);
    divisor.map_or_else(|| ceil_div(depth, parts * step) * step, |count| depth / count)
}

/// Estimated nanoseconds.
fn time(product: &Product, tile: Tile, efficiency: f64, stretch: i64) -> f64 {
    let ([rows, columns], batch) = (product.size(), product.count(&product.batch) as f64);
    let parts = ceil_div(product.count(&product.depth), stretch) as f64;
    let tiles = batch * parts * (ceil_div(rows, tile.size[0]) * ceil_div(columns, tile.size[1])) as f64;
    let steps = ceil_div(stretch, tile.depth) as f64;
    let step = (tile.size[0] * tile.size[1] * tile.depth) as f64 / (CORE_FLOPS * efficiency);
    let partial_bytes = parts * batch * (rows * columns * product.sum.bytes()) as f64;
    let summing = if parts > 1.0 { LAUNCH + 2.0 * partial_bytes / BANDWIDTH } else { 0.0 };
    // A core hides one threadgroup's waits behind the work of its others, until the last.
    (steps + ENDS) * (step * (tiles / CORES).max(1.0) + STEP) + summing
}
