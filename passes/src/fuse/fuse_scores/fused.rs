//! One reduction of a family as a `metalx.attention`.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::ops::{Attention, AttentionKind, Contract, Reduce, Score};
use metalx_dialect::{Block, Builder, Op, Type, Value};

use super::family::Family;
use super::statistics::Reducer;
use crate::analysis::Reduction;
use crate::analysis::attention::{depends_on_scores, scores};
use crate::analysis::product::own_axes;
use crate::fuse::form_attention::softmax::mentions_any;
use crate::rewrite::floats::{convert_float, widen};
use crate::rewrite::{Inliner, Verbatim, add, erase_dead};
use crate::target::Target;
use crate::util::{interleave, other_axes, pick};

/// The most products in one op. Each takes a thread's share of a tile in registers.
const MAX_SCORES: usize = 2;
/// The threadgroups for each core from which the work evens out, although a causal mask leaves some far more than others.
const GROUPS_PER_CORE: i64 = 8;
/// The most partial results of a sum. No more heads than this share their keys.
const MAX_CHUNKS: i64 = 64;

/// An op that has been built, and is not yet used.
pub struct Fused {
    pub op: Attention,
    reducer: Reducer,
}

impl Fused {
    /// Builds the op for `reducer`, if it sums each product along one of its sides.
    pub fn build(target: &Target, family: &Family, reducer: Reducer) -> Option<Fused> {
        let original = reducer.op();
        let (b, over) = (&Builder::before(original), Reduction(original).over());
        let (split, summed) = split_and_summed_axes(target, original);
        let shape = [pick(&over, &split), original.result(0).shape()].concat();
        let channels = family.products.iter().map(|&product| Reduction(product).length()).max()?;
        let domain = [shape.clone(), pick(&over, &summed), vec![channels]].concat();

        let mut sides = None;
        let body = b.body(&domain, |all| {
            let (channel, point) = all.split_last().expect("the domain has the channels");
            let (index, keys) = point.split_at(shape.len());
            let (chunk, index) = index.split_at(split.len());
            let expander = Expander::new(b, family, point, keys, channel);
            let yielded =
                expander.body(original.body(0), &[index, &interleave(&[(&split, chunk), (&summed, keys)])].concat());
            let weight = usize::from(yielded.len() == 2 && depends_on_scores(yielded[1]));
            let value = if Contract::is(original) { yielded[1 - weight] } else { b.float(Type::f32(), 1.0) };
            if expander.is_sound.get() && !depends_on_scores(value) {
                let own = rows_and_columns(original, weight, index, &expander.of_keys.take());
                sides = Some(own.map(|axes| Vec::from_iter(axes.into_iter().map(|axis| split.len() + axis))));
            }
            vec![widen(b, yielded[weight]), value]
        });
        erase_dead(body);

        let (kind, results) = match reducer {
            Reducer::Sum(_) => (AttentionKind::Sum, 1),
            Reducer::Softmax { .. } => (AttentionKind::Statistics, 2),
        };
        let [rows, columns] = sides.clone().unwrap_or_default();
        let op = Attention::build(b, &domain[shape.len()..], &[domain.len() - 1], &rows, &columns, kind, body);
        let op = op.results(&vec![Type::tensor(&shape, Type::f32()); results]);
        if sides.is_none() || rows.is_empty() || !(1..=MAX_SCORES).contains(&scores(op).len()) {
            op.erase();
            return None;
        }
        Some(Fused { op, reducer })
    }

    /// Makes the readers of the original reductions read this op.
    pub fn replace_originals(&self) {
        let originals = match self.reducer {
            Reducer::Sum(sum) => vec![sum],
            Reducer::Softmax { greatest, total } => [greatest].into_iter().chain(total).collect(),
        };
        for (original, wide) in originals.into_iter().zip(self.op.results()) {
            let (b, element) = (&Builder::before(original), original.result(0).element());
            let wide = sum_of_chunks(b, wide, &original.result(0).shape());
            let rounded = || b.map(&wide.shape(), |index| convert_float(b, b.read(wide, index), element));
            original.replace_with(&[if element.is_f32() { wide } else { rounded() }]);
        }
    }
}

/// The summed axes of `original` that become result axes, as in split-K, and those that stay, in the order of the keys.
///
/// A mask hides a range along the longest axis. With that outermost, it hides a range of positions too. The others are
/// split off if a product has few rows, as the keys' gradient has where heads are grouped.
fn split_and_summed_axes(target: &Target, original: Op) -> (Vec<usize>, Vec<usize>) {
    let over = Reduction(original).over();
    let mut summed: Vec<usize> = (0..over.len()).collect();
    summed.sort_by_key(|&axis| Reverse(over[axis]));
    let chunks: i64 = summed.iter().skip(1).map(|&axis| over[axis]).product();
    // A threadgroup gives about as many results as a tile has scores.
    let groups = original.result(0).ty().count() / (target.attention_queries * target.attention_keys);
    let is_split =
        Contract::is(original) && (2..=MAX_CHUNKS).contains(&chunks) && groups < GROUPS_PER_CORE * target.cores;
    (if is_split { summed.split_off(1) } else { Vec::new() }, summed)
}

/// `partial` summed along the axes that it has before those of `shape`.
fn sum_of_chunks(b: &Builder, partial: Value, shape: &[i64]) -> Value {
    let chunks = &partial.shape()[..partial.shape().len() - shape.len()];
    if chunks.is_empty() {
        return partial;
    }
    let body = b.body(&[shape, chunks].concat(), |point| {
        let (index, chunk) = point.split_at(shape.len());
        vec![b.read(partial, &[chunk, index].concat())]
    });
    let init = b.body(shape, |_| vec![b.zero(Type::f32())]);
    let sum = b.combiner(&[Type::f32()], |left, right| vec![add(b, left[0], right[0])]);
    Reduce::build(b, chunks, body, init, sum).commutative(true).result(Type::tensor(shape, Type::f32()))
}

/// The result axes of `original` that share the keys and the values, and those that share the weights.
fn rows_and_columns(original: Op, weight: usize, index: &[Expr], of_keys: &[Expr]) -> [Vec<usize>; 2] {
    let [mut rows, columns] = if Contract::is(original) {
        [own_axes(original, weight), own_axes(original, 1 - weight)]
    } else {
        [(0..index.len()).collect(), Vec::new()]
    };
    rows.retain(|&axis| !mentions_any(of_keys, &index[axis..=axis]));
    [rows, columns]
}

/// Copies a reduction's body with the family's maps in place of their reads, and a `metalx.score` for each product.
struct Expander<'a> {
    b: &'a Builder,
    family: &'a Family,
    /// The new body, and its indices: all but the channel, those of the keys, and the channel.
    body: Block,
    point: &'a [Expr],
    keys: &'a [Expr],
    channel: &'a Expr,
    /// The indices on which the key of some score depends.
    of_keys: RefCell<Vec<Expr>>,
    /// Whether each product so far could become a score.
    is_sound: Cell<bool>,
}

impl Inliner for Expander<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        match tensor.op() {
            Some(map) if self.family.maps.contains(&map) => {
                self.b.element(tensor, index, || self.body(map.body(0), index)[tensor.number()])
            }
            Some(product) if self.family.products.contains(&product) => self.b.element(tensor, index, || {
                let score = self.score_of(product, index);
                self.is_sound.set(self.is_sound.get() && score.is_some());
                score.unwrap_or_else(|| self.b.read(tensor, index))
            }),
            _ => self.b.read(tensor, index),
        }
    }
}

impl<'a> Expander<'a> {
    fn new(b: &'a Builder, family: &'a Family, point: &'a [Expr], keys: &'a [Expr], channel: &'a Expr) -> Self {
        let (of_keys, is_sound) = (RefCell::default(), Cell::new(true));
        Expander { b, family, body: b.current_block(), point, keys, channel, of_keys, is_sound }
    }

    /// The element of `product` at `index`.
    fn score_of(&self, product: Op, index: &[Expr]) -> Option<Value> {
        let (b, depth) = (self.b, Reduction(product));
        // 1. A whole tile of scores is computed at once, so no guard and no data may decide which are needed.
        let mut is_plain = b.current_block() == self.body;
        for (i, size) in index.iter().zip(product.result(0).shape()) {
            i.for_each_var(&mut |var| is_plain &= self.point.contains(&var.into()));
            is_plain &= i.is_within(size) == Some(true);
        }
        // 2. One factor, the query, does not depend on the keys. A factor depends on all but the other's own axes.
        let indices_of = |factor: usize| pick(index, &other_axes(index.len(), &own_axes(product, 1 - factor)));
        let query = (0..2).find(|&query| is_plain && !mentions_any(&indices_of(query), self.keys))?;
        self.of_keys.borrow_mut().extend(indices_of(1 - query));

        // All scores of an op have as many channels, so a shallower product is filled up with zeros.
        let factors = b.if_else(
            b.within(&[(self.channel.clone(), depth.length())]),
            || Verbatim(b).body(product.body(0), &[index, &unflatten(self.channel, &depth.over())].concat()),
            || vec![b.zero(product.body(0).yielded()[0].ty()); 2],
        );
        Some(Score::build(b, factors[query], factors[1 - query]).value(Type::f32()))
    }
}
