//! `chlo.ragged_dot` as one `contract`, whose work is in proportion to the length of the ragged axis.
//!
//! In either mode the product has a depth that allows for the worst case, and guards that cut it short by the sizes of
//! the groups. A tiled kernel takes only the steps that are [live](crate::analysis::LiveDepth).

mod groups;

use metalx_dialect::index::Expr;
use metalx_dialect::ops::chlo::RaggedDot;
use metalx_dialect::{Predicate, Value};

use self::groups::Groups;
use super::convert::Lowering;
use super::precision::Precision;
use crate::analysis::ragged::{Mode, Ragged};
use crate::util::{ceil_div, interleave, pick, power_below};

/// The fewest and the most rows of a band. A band should be whole tiles, and these are the sides that tiles have.
const BAND_ROWS: [i64; 2] = [16, 64];
/// The average rows of a group up to which each row is a band. A tile would then be mostly empty, as in decoding.
const FEW_ROWS_PER_GROUP: i64 = 2;

pub fn lower(cx: &Lowering, op: RaggedDot) -> Value {
    let axes = Ragged::of(op).expect("the normalize stage refuses a faulty one");
    if op.operands().iter().any(|operand| operand.ty().count() == 0) {
        return cx.b.map(&op.result().shape(), |_| cx.b.zero(op.result().element().signless()));
    }
    let groups = Groups::new(cx, op.group_sizes(), op.lhs().shape()[axes.axis]);
    let product = Product { cx, op, precision: Precision::of(*op), axes, groups };
    if product.axes.mode == Mode::Rows { product.by_rows() } else { product.by_depth() }
}

struct Product<'a> {
    cx: &'a Lowering,
    op: RaggedDot,
    precision: Precision,
    axes: Ragged,
    groups: Groups<'a>,
}

impl Product<'_> {
    /// The element of an operand at `index` if `is_live`, and else zero.
    fn factor(&self, is_live: Value, operand: Value, index: impl FnOnce() -> Vec<Expr>) -> Value {
        let (b, precision) = (&self.cx.b, &self.precision);
        b.if_else(is_live, || vec![precision.factor(self.cx, operand, &index())], || vec![precision.zero(b)])[0]
    }

    /// The rows are cut into *bands*. A band *visits* each group that has rows in it: it is multiplied by that group's
    /// matrix, with its other rows taken as zero. The visits are a summed axis, before the op's own.
    ///
    /// With bands of 4 rows and groups of 3, 0 and 5, the first band visits groups 0 and 2, and the second only group 2.
    /// Each group adds at most one visit to the one that every band makes, and an empty group's matrix is never read.
    fn by_rows(&self) -> Value {
        let (b, groups, Ragged { batch, summed, free, group_axis, outer, axis, .. }) =
            (&self.cx.b, &self.groups, &self.axes);
        let (band, result) = (band_rows(groups.length, groups.count), self.op.result().shape());
        let most_visits = band.min(groups.count);
        let (ranks, by_rank) = (groups.ranks_of_rows(band), groups.by_rank());

        // The sums have the result's axes, with the ragged one split into the band and the row within it.
        let left_axes = [&batch[0][..], &free[0]].concat();
        let split = left_axes.iter().position(|own| own == axis).expect("the ragged axis is free");
        let shape = [&result[..split], &[ceil_div(groups.length, band), band], &result[split + 1..]].concat();
        let first_column = left_axes.len() + 1;
        // Where the sizes differ along an axis, so do the matrices, and that makes it a batch axis.
        let first_row = if outer.is_empty() { batch[0].len() } else { split };
        let rows: Vec<usize> = (first_row..first_column).filter(|&own| own != split).collect();
        let columns: Vec<usize> = (first_column..shape.len()).collect();
        let over = [vec![most_visits], pick(&self.op.lhs().shape(), &summed[0])].concat();

        let sums = self.precision.contract(self.cx, [&shape, &over], [&rows, &columns], |index, depth| {
            let (sizes_at, nth_band, in_band) = (&index[..outer.len()], &index[split], &index[split + 1]);
            let (visit, terms) = (&depth[0], &depth[1..]);
            let rank_of = |row: Expr| groups.rank(b.read(ranks, &[sizes_at, &[nth_band.clone(), row]].concat()));
            let first = rank_of(0.into());
            // Rows past the last group have the rank after it.
            let end = groups.least(&(rank_of((band - 1).into()) + 1), &groups.occupied(sizes_at));
            let is_live = b.within(&[(groups.difference(&end, &first, most_visits) - visit - 1, most_visits)]);

            let [own, wanted] = [rank_of(in_band.clone()), first + visit].map(|rank| b.integer(&rank, groups.word));
            // These stay outside the guards, so that neighbouring elements share them and can be one wide load.
            let row = groups.existing_row(&(nth_band * band + in_band));
            let existing = |number: Value| b.clamp(number, 0, groups.count - 1);
            let group = existing(b.read(by_rank, &[sizes_at, &[existing(wanted)]].concat()));
            let left = self.factor(b.and(is_live, b.compare(Predicate::Eq, own, wanted)), self.op.lhs(), || {
                let kept = [&index[..split], &[row], &index[split + 2..first_column]].concat();
                interleave(&[(&left_axes, &kept), (&summed[0], terms)])
            });
            let right = self.factor(is_live, self.op.rhs(), || {
                let (batch_index, column) = (&index[..batch[1].len()], &index[first_column..]);
                interleave(&[(&batch[1], batch_index), (&free[1], column), (&summed[1], terms), (group_axis, &[group])])
            });
            vec![left, right]
        });
        self.precision.finish(self.cx, *self.op, sums, |index| {
            [&index[..split], &[&index[split] / band, &index[split] % band], &index[split + 1..]].concat()
        })
    }

    /// The groups are a batch axis, and each sums the ragged axis from its own start, for as long as it is.
    fn by_depth(&self) -> Value {
        let (b, groups, Ragged { batch, summed, free, outer, axis, .. }) = (&self.cx.b, &self.groups, &self.axes);
        let shape = self.op.result().shape();
        let first_row = 1 + batch[0].len();
        let first_column = first_row + free[0].len();
        let (rows, columns) = (Vec::from_iter(first_row..first_column), Vec::from_iter(first_column..shape.len()));
        // The ragged axis goes first among the summed ones, since only the slowest can be cut short.
        let ragged = summed[0].iter().position(|own| own == axis).expect("the ragged axis is summed");
        let ragged_first = |axes: &[usize]| [&axes[ragged..=ragged], &axes[..ragged], &axes[ragged + 1..]].concat();
        let summed = [ragged_first(&summed[0]), ragged_first(&summed[1])];
        let over = pick(&self.op.lhs().shape(), &summed[0]);
        // A group's size may differ along other summed axes. The product then goes on to the greatest.
        let longest = (outer.len() > batch[0].len()).then(|| groups.longest(batch[0].len()));

        let sums = self.precision.contract(self.cx, [&shape, &over], [&rows, &columns], |index, depth| {
            let (group, batch_index) = (&index[0], &index[1..first_row]);
            let sizes_at = &[batch_index, &depth[1..]].concat()[..outer.len()];
            let is_below = |count: Expr| b.within(&[(count - &depth[0] - 1, groups.length)]);
            let mut is_live = is_below(groups.size(sizes_at, group));
            if let Some(longest) = longest {
                let size = b.read(longest, &[batch_index, std::slice::from_ref(group)].concat());
                is_live = b.and(is_below(b.clamp(size, 0, groups.length)), is_live);
            }
            let terms = [&[groups.start(sizes_at, group) + &depth[0]], &depth[1..]].concat();
            let factor = |side: usize, own: &[Expr]| {
                let source = || interleave(&[(&batch[side], batch_index), (&free[side], own), (&summed[side], &terms)]);
                self.factor(is_live, self.op.operand(side), source)
            };
            vec![factor(0, &index[first_row..first_column]), factor(1, &index[first_column..])]
        });
        self.precision.finish(self.cx, *self.op, sums, <[Expr]>::to_vec)
    }
}

/// The rows of a band. Each group wastes up to a band of work, so a band should be no longer than the average group.
fn band_rows(rows: i64, groups: i64) -> i64 {
    if rows <= FEW_ROWS_PER_GROUP * groups {
        return 1;
    }
    power_below(rows / groups).clamp(BAND_ROWS[0], BAND_ROWS[1]).min(rows)
}
