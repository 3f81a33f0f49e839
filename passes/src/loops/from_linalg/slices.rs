//! Slices, insertions and padding, whose positions are attributes, constants or data.

use metalx_dialect::Value;
use metalx_dialect::index::Expr;
use metalx_dialect::ops::tensor;

use super::Import;
use super::tensors::{generate, regroup};
use crate::loops::indexing::overwrite;

/// An offset, a size, a stride or an amount of padding.
#[derive(Clone, Copy)]
pub enum Entry {
    Known(i64),
    /// An old scalar that depends on data.
    Data(Value),
}

impl Entry {
    pub fn known(self) -> Option<i64> {
        match self {
            Entry::Known(number) => Some(number),
            Entry::Data(_) => None,
        }
    }

    /// As an index. Data is moved to lie from `low` to `high`.
    fn within(self, cx: &Import, low: i64, high: i64) -> Expr {
        match self {
            Entry::Known(number) => number.into(),
            Entry::Data(old) => cx.b.clamp(cx.read(old, &[]), low, high),
        }
    }
}

/// A list in upstream's mixed form: a number that is the least integer stands for the next of `operands`.
pub fn entries(cx: &Import, numbers: Vec<i64>, operands: Vec<Value>) -> Vec<Entry> {
    let mut operands = operands.into_iter();
    let entry = |number: i64| match number {
        i64::MIN => {
            let old = operands.next().expect("upstream's verifier has counted the operands");
            cx.constant(old, &[]).map_or(Entry::Data(old), Entry::Known)
        }
        _ => Entry::Known(number),
    };
    numbers.into_iter().map(entry).collect()
}

/// The part of a tensor that `extract_slice` reads or `insert_slice` writes.
struct Slice {
    offsets: Vec<Entry>,
    sizes: Vec<i64>,
    strides: Vec<i64>,
    /// The least and the greatest offset along each axis with which the slice lies inside the tensor.
    bounds: Vec<(i64, i64)>,
}

impl Slice {
    fn of([offsets, sizes, strides]: [Vec<Entry>; 3], part: Value, whole: Value) -> Result<Slice, String> {
        let known = |list: Vec<Entry>| list.into_iter().map(Entry::known).collect::<Option<Vec<i64>>>();
        let (sizes, strides) = known(sizes).zip(known(strides)).ok_or("has a size or a stride that depends on data")?;
        let outside = || format!("has a slice of sizes {sizes:?} that does not fit {} and {}", part.ty(), whole.ty());
        let bounds = |(axis, length): (usize, i64)| {
            let reach = (sizes[axis].max(1) - 1).checked_mul(strides[axis])?;
            let (first, last) = (reach.min(0).checked_neg()?, length - 1 - reach.max(0));
            (first <= last && offsets[axis].known().is_none_or(|at| first <= at && at <= last)).then_some((first, last))
        };
        let bounds = whole.shape().into_iter().enumerate().map(bounds).collect::<Option<_>>().ok_or_else(outside)?;
        let long_axes = |shape: &[i64]| shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>();
        if long_axes(&sizes) != long_axes(&part.shape()) {
            return Err(outside());
        }
        Ok(Slice { offsets, sizes, strides, bounds })
    }

    /// Where the element at `index` of `part` lies in the whole tensor.
    fn place(&self, cx: &Import, part: Value, index: &[Expr]) -> Vec<Expr> {
        let along = |(axis, i): (usize, Expr)| {
            let (first, last) = self.bounds[axis];
            i * self.strides[axis] + self.offsets[axis].within(cx, first, last)
        };
        regroup(index, &part.shape(), &self.sizes).into_iter().enumerate().map(along).collect()
    }
}

pub fn extract_slice(cx: &Import, op: tensor::ExtractSlice) -> Result<Value, String> {
    let (whole, part) = (op.source(), op.result());
    let lists = [
        entries(cx, op.static_offsets(), op.offsets()),
        entries(cx, op.static_sizes(), op.sizes()),
        entries(cx, op.static_strides(), op.strides()),
    ];
    let slice = Slice::of(lists, part, whole)?;
    Ok(cx.b.map(&part.shape(), |index| cx.read(whole, &slice.place(cx, part, index))))
}

/// At a known place, an insertion is a map, which fuses. At one that data gives, as in a loop, it is made in place.
pub fn insert_slice(cx: &Import, op: tensor::InsertSlice) -> Result<Value, String> {
    let (b, part, whole) = (cx.b, op.source(), op.dest());
    if part.ty().count() == 0 {
        return Ok(cx.tensor(whole));
    }
    let lists = [
        entries(cx, op.static_offsets(), op.offsets()),
        entries(cx, op.static_sizes(), op.sizes()),
        entries(cx, op.static_strides(), op.strides()),
    ];
    let slice = Slice::of(lists, part, whole)?;
    if slice.strides.iter().any(|&stride| stride < 1) {
        return Err("has a stride below 1".to_owned());
    }
    let Some(offsets) = slice.offsets.iter().map(|offset| offset.known()).collect::<Option<Vec<i64>>>() else {
        let update = |index: &[Expr]| (slice.place(cx, part, index), cx.read(part, index));
        return Ok(overwrite(b, cx.tensor(whole), &part.shape(), update));
    };
    Ok(b.map(&whole.shape(), |index| {
        let (mut inner, mut bounds) = (Vec::new(), Vec::new());
        for (axis, i) in index.iter().enumerate() {
            let (distance, stride) = (i - offsets[axis], slice.strides[axis]);
            bounds.extend([(distance.clone(), slice.sizes[axis] * stride), (distance.clone() % stride, 1)]);
            inner.push(distance / stride);
        }
        let inserted = || vec![cx.read(part, &regroup(&inner, &slice.sizes, &part.shape()))];
        b.if_else(b.within(&bounds), inserted, || vec![cx.read(whole, index)])[0]
    }))
}

/// `tensor.insert`: one element, in place.
pub fn insert(cx: &Import, op: tensor::Insert) -> Value {
    let (element, whole, positions) = (op.scalar(), op.dest(), op.indices());
    overwrite(cx.b, cx.tensor(whole), &[], |_| {
        let place = positions.iter().zip(whole.shape()).map(|(&at, size)| Entry::Data(at).within(cx, 0, size - 1));
        (place.collect(), cx.read(element, &[]))
    })
}

pub fn pad(cx: &Import, op: tensor::Pad) -> Value {
    let (b, source, shape) = (cx.b, op.source(), op.result().shape());
    let low = entries(cx, op.static_low(), op.low());
    b.map(&shape, |index| {
        // Beyond these amounts, no element of the source is in the result either.
        let shifted = |axis: usize| &index[axis] - low[axis].within(cx, -source.shape()[axis], shape[axis]);
        let inner: Vec<Expr> = (0..shape.len()).map(shifted).collect();
        let bounds: Vec<_> = inner.iter().cloned().zip(source.shape()).collect();
        b.if_else(b.within(&bounds), || vec![cx.read(source, &inner)], || vec![generate(cx, op.region(), index)])[0]
    })
}
