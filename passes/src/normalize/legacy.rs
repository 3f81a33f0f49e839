//! Expands the ops that are on their way out of StableHLO into the general ones that replace them.

use metalx_dialect::ops::stablehlo::{AnyOp, GatherAxes};
use metalx_dialect::{Op, Pass, Result};

use super::dsl::{Tensor, dot_general};
use super::rewrite::{Expansion, expand, require};

pub const PASS: Pass =
    Pass { name: "metalx-expand-legacy", summary: "Expand dot, broadcast, einsum and torch_index_select", run };

fn run(module: Op) -> Result {
    expand(module, is_legacy, expansion)
}

pub fn is_legacy(op: Op) -> bool {
    use AnyOp::*;
    matches!(AnyOp::cast(op), Some(Broadcast(_) | Dot(_) | Einsum(_) | TorchIndexSelect(_) | UnaryEinsum(_)))
}

fn expansion(op: Op, x: &[Tensor]) -> Expansion {
    let result = Tensor(op.result(0));
    match AnyOp::cast(op) {
        Some(AnyOp::Dot(_)) => {
            Ok(vec![dot_general(x[0], x[1], [&[], &[]], [&[x[0].rank() - 1], &[0]], result.element())])
        }
        Some(AnyOp::TorchIndexSelect(op)) => index_select(x[0], x[1], op.dim(), op.batch_dims()),
        Some(AnyOp::Einsum(op)) => einsum(&op.einsum_config(), x, result),
        Some(AnyOp::UnaryEinsum(op)) => einsum(&op.einsum_config(), x, result),
        _ => Ok(vec![x[0].broadcast_to(&result.shape())]),
    }
}

/// `operand[batch..., i..., index[batch..., j...], k...]`, where `index` picks along `axis`.
fn index_select(operand: Tensor, index: Tensor, axis: i64, batch: i64) -> Expansion {
    let axis = if axis < 0 { axis + operand.rank() } else { axis };
    let batch = if batch < 0 { batch + index.rank() } else { batch };
    require(0 <= batch && batch <= axis.min(index.rank()) && axis < operand.rank(), "has an axis out of range")?;
    require((0..batch).all(|each| operand.size(each) == index.size(each)), "has batch axes of different sizes")?;
    require(operand.size(axis) > 0, "selects from an empty axis")?;

    let (sizes, picks) = (operand.shape(), &index.shape()[batch as usize..]);
    let shape = [&sizes[..axis as usize], picks, &sizes[axis as usize + 1..]].concat();
    let offsets: Vec<i64> = (batch..axis).chain(axis + picks.len() as i64..shape.len() as i64).collect();
    let slice: Vec<i64> =
        (0..).zip(sizes).map(|(each, size)| if each < batch || each == axis { 1 } else { size }).collect();
    let numbers = GatherAxes {
        offset_dims: offsets.into_iter().map(|axis| axis as usize).collect(),
        collapsed_slice_dims: vec![axis as usize],
        operand_batching_dims: (0..batch as usize).collect(),
        start_indices_batching_dims: (0..batch as usize).collect(),
        start_index_map: vec![axis as usize],
        ..GatherAxes::default()
    };
    Ok(vec![operand.gather(index, numbers, &slice, &shape)])
}

/// A tensor with a letter for each axis.
struct Term {
    tensor: Tensor,
    letters: Vec<char>,
}

impl Term {
    fn axes(&self, letters: &[char]) -> Vec<i64> {
        letters
            .iter()
            .filter_map(|letter| self.letters.iter().position(|own| own == letter))
            .map(|i| i as i64)
            .collect()
    }

    /// With diagonals taken where a letter repeats, and summed over the letters that are not `needed`.
    fn keeping(mut self, needed: impl Fn(char) -> bool) -> Term {
        for axis in (0..self.letters.len()).rev() {
            let first = self.axes(&[self.letters[axis]])[0];
            if first < axis as i64 {
                self.tensor = self.tensor.take(axis as i64, self.tensor.positions(first)).remove_axis(axis as i64);
                self.letters.remove(axis);
            }
        }
        let (kept, summed): (Vec<char>, Vec<char>) = self.letters.iter().partition(|&&letter| needed(letter));
        Term { tensor: self.tensor.sum(&self.axes(&summed)), letters: kept }
    }
}

/// The letters of a term with `rank` axes. Those that `...` stands for are numbered from the last.
fn letters(text: &str, rank: i64) -> Option<Vec<char>> {
    let (head, tail) = text.split_once("...").unwrap_or((text, ""));
    let named = head.len() + tail.len();
    let unnamed = (rank as usize).checked_sub(named).filter(|&count| count == 0 || text.contains("..."))?;
    let numbered = (0..unnamed as u32).rev().filter_map(|number| char::from_u32(0x100 + number));
    let is_valid = head.chars().chain(tail.chars()).all(|letter| letter.is_ascii_alphabetic());
    is_valid.then(|| head.chars().chain(numbered).chain(tail.chars()).collect())
}

fn einsum(equation: &str, operands: &[Tensor], result: Tensor) -> Expansion {
    let equation = equation.replace(' ', "");
    let invalid = format!("has the equation '{equation}', which does not fit its types");
    let (inputs, output) = equation.split_once("->").ok_or("needs an equation with '->'")?;
    let output = letters(output, result.rank()).ok_or(&invalid)?;
    require(inputs.split(',').count() == operands.len(), &invalid)?;
    let term = |(text, operand): (&str, &Tensor)| {
        Some(Term { tensor: operand.convert(result.element()), letters: letters(text, operand.rank())? })
    };
    let terms: Vec<Term> = inputs.split(',').zip(operands).map(term).collect::<Option<_>>().ok_or(&invalid)?;
    let sizes: Vec<(char, i64)> =
        terms.iter().flat_map(|term| term.letters.clone().into_iter().zip(term.tensor.shape())).collect();
    require(sizes.iter().all(|a| sizes.iter().all(|b| a.0 != b.0 || a.1 == b.1)), &invalid)?;

    let mut terms = terms.into_iter();
    let mut product = terms.next().ok_or(&invalid)?;
    if let Some(right) = terms.next() {
        product = contract(product, right, &output);
    }
    let product = product.keeping(|letter| output.contains(&letter));
    require(product.letters.len() == output.len() && product.axes(&output).len() == output.len(), &invalid)?;
    Ok(vec![product.tensor.transpose(&product.axes(&output))])
}

fn contract(left: Term, right: Term, output: &[char]) -> Term {
    let shared: Vec<char> = left.letters.iter().copied().filter(|letter| right.letters.contains(letter)).collect();
    let [left, right] =
        [left, right].map(|term| term.keeping(|letter| output.contains(&letter) || shared.contains(&letter)));
    let common = left.letters.iter().filter(|letter| shared.contains(letter));
    let (batch, summed): (Vec<char>, Vec<char>) = common.partition(|letter| output.contains(letter));
    let tensor = dot_general(
        left.tensor,
        right.tensor,
        [&left.axes(&batch), &right.axes(&batch)],
        [&left.axes(&summed), &right.axes(&summed)],
        left.tensor.element(),
    );
    let free = left.letters.iter().chain(&right.letters).filter(|letter| !shared.contains(letter));
    Term { tensor, letters: batch.iter().chain(free).copied().collect() }
}
