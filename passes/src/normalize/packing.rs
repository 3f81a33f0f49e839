//! How `dot_general` stores each factor: its `block_scaling_config` and `sparsity_config`, read and checked.

use metalx_dialect::ops::stablehlo::{DotGeneral, FactorScaling, FactorSparsity};
use metalx_dialect::{Type, types};

use super::rewrite::require;

/// The two attributes, as messages name them.
const SCALING: &str = "block_scaling_config";
const SPARSITY: &str = "sparsity_config";
/// The most elements of which sparsity keeps one.
const LARGEST_GROUP: i64 = 1 << 16;

type Checked<T> = Result<T, String>;

pub struct Packing {
    pub scaling: Option<Scaling>,
    pub sparsity: Option<Sparsity>,
}

/// An element stands for `(element - zero) * scale`, with the values of its block.
pub struct Scaling {
    /// Positions among the op's operands.
    pub scale: usize,
    pub zero: Option<usize>,
    /// One for each axis.
    pub blocks: Vec<Blocks>,
}

/// A block is `chunks` runs of `step` elements. The runs of `interleaved` blocks take turns.
pub struct Blocks {
    pub chunks: i64,
    pub interleaved: i64,
    pub step: i64,
}

/// Along `axis`, one element is stored of each `group` that lie `stride` apart.
pub struct Sparsity {
    /// The position of the operand that says which.
    pub indices: usize,
    pub axis: usize,
    pub group: i64,
    pub stride: i64,
}

impl Packing {
    /// That of the left and of the right factor. The op has at least two operands, all tensors.
    pub fn of(dot: DotGeneral) -> Checked<[Packing; 2]> {
        let (operands, numbers) = (types(&dot.operands()), dot.dot_dimension_numbers());
        let (scaling, sparsity) =
            (dot.block_scaling_config().unwrap_or_default(), dot.sparsity_config().unwrap_or_default());
        let read =
            |side, stored, scaling: Option<FactorScaling>, sparsity: Option<FactorSparsity>, summed: &[usize]| {
                let config = |name| Config { name, side, stored, operands: &operands };
                Checked::Ok(Packing {
                    scaling: scaling.map(|fields| config(SCALING).scaling(fields)).transpose()?,
                    sparsity: sparsity.map(|fields| config(SPARSITY).sparsity(fields, summed)).transpose()?,
                })
            };
        let packings = [
            read("lhs", operands[0], scaling.lhs, sparsity.lhs, &numbers.lhs_contracting_dimensions)?,
            read("rhs", operands[1], scaling.rhs, sparsity.rhs, &numbers.rhs_contracting_dimensions)?,
        ];
        match (2..operands.len()).find(|&position| !packings.iter().any(|packing| packing.uses(position))) {
            Some(unused) => Err(format!("has operand {unused}, which neither '{SCALING}' nor '{SPARSITY}' names")),
            None => Ok(packings),
        }
    }

    /// The shape of the factor that `stored` stands for.
    pub fn dense_shape(&self, stored: Type) -> Vec<i64> {
        let mut shape = stored.shape();
        if let Some(sparsity) = &self.sparsity {
            shape[sparsity.axis] = shape[sparsity.axis].saturating_mul(sparsity.group);
        }
        shape
    }

    fn uses(&self, position: usize) -> bool {
        self.scaling.as_ref().is_some_and(|scaling| scaling.scale == position || scaling.zero == Some(position))
            || self.sparsity.as_ref().is_some_and(|sparsity| sparsity.indices == position)
    }
}

/// One factor's half of one of the two attributes.
struct Config<'a> {
    name: &'static str,
    side: &'static str,
    stored: Type,
    operands: &'a [Type],
}

impl Config<'_> {
    fn require(&self, condition: bool, need: &str) -> Checked<()> {
        require(condition, &format!("needs {need}, in the {} of '{}'", self.side, self.name))
    }

    fn operand(&self, field: &str, position: i64) -> Checked<usize> {
        self.require(
            (2..self.operands.len() as i64).contains(&position),
            &format!("'{field}' to name an extra operand"),
        )?;
        Ok(position as usize)
    }

    /// A number for each axis, which is 0 where it is not given.
    fn per_axis(&self, field: &str, list: Vec<i64>) -> Checked<Vec<i64>> {
        let rank = self.stored.shape().len();
        let list = if list.is_empty() { vec![0; rank] } else { list };
        let fits = list.len() == rank && list.iter().all(|&value| value >= 0);
        self.require(fits, &format!("'{field}' to have {rank} entries, none negative")).map(|()| list)
    }

    fn scaling(&self, fields: FactorScaling) -> Checked<Scaling> {
        let scale = self.operand("scale_idx", fields.scale_idx)?;
        let zero = (fields.zero_idx != -1).then(|| self.operand("zero_idx", fields.zero_idx)).transpose()?;
        let (lengths, counts) = (self.stored.shape(), self.operands[scale].shape());
        self.require(counts.len() == lengths.len(), &format!("scales of the rank of {}", self.stored))?;
        let zeros_fit = zero.is_none_or(|zero| self.operands[zero].shape() == counts);
        self.require(zeros_fit, "zero points of the shape of the scales")?;
        let (sizes, strides, steps) = (
            self.per_axis("block_sizes", fields.block_sizes)?,
            self.per_axis("strides", fields.strides)?,
            self.per_axis("steps", fields.steps)?,
        );

        let blocks = |axis: usize| {
            let (length, count, stride, step) = (lengths[axis], counts[axis], strides[axis], steps[axis]);
            let size = if sizes[axis] > 0 { sizes[axis] } else { (length / count.max(1)).max(1) };
            let covered = count.saturating_mul(size);
            let covers = length == 0 || covered == length || sizes[axis] > 0 && covered > length;
            self.require(covers, &format!("{count} blocks to cover the {length} elements of axis {axis}"))?;
            if stride == 0 && step == 0 {
                return Ok(Blocks { chunks: 1, interleaved: 1, step: size.min(length) });
            }
            let divides = |part: i64, whole: i64| whole.checked_rem(part) == Some(0);
            let fits =
                divides(step, size) && divides(step, stride) && divides((size / step).saturating_mul(stride), length);
            self.require(fits, &format!("blocks of {size} to fill axis {axis} in steps of {step}, {stride} apart"))?;
            Ok(Blocks { chunks: size / step, interleaved: stride / step, step })
        };
        Ok(Scaling { scale, zero, blocks: (0..lengths.len()).map(blocks).collect::<Checked<_>>()? })
    }

    fn sparsity(&self, fields: FactorSparsity, summed: &[usize]) -> Checked<Sparsity> {
        let (indices, shape) = (self.operand("idx", fields.idx)?, self.stored.shape());
        let FactorSparsity { num_non_zero: kept, block_size: group, dimension: axis, stride, .. } = fields;
        let ratio_fits = kept == 1 && (2..=LARGEST_GROUP).contains(&group);
        self.require(ratio_fits, &format!("1 element kept of 2 to {LARGEST_GROUP}, not {kept} of {group}"))?;
        let is_summed = summed.contains(&(axis as usize)) && (0..shape.len() as i64).contains(&axis);
        self.require(is_summed, &format!("axis {axis} to be a contracting one"))?;
        let length = shape[axis as usize];
        let stride_fits = stride > 0 && length % stride == 0;
        self.require(stride_fits, &format!("the stride {stride} to divide the {length} elements of axis {axis}"))?;
        let ty = self.operands[indices];
        let indices_fit = ty.shape() == shape && ty.element().is_integer();
        self.require(indices_fit, &format!("integer indices of the shape {shape:?}, not {ty}"))?;
        Ok(Sparsity { indices, axis: axis as usize, group, stride: stride.min(length.max(1)) })
    }
}
