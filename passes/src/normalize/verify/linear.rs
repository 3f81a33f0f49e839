//! Products, factorizations, transforms and batch normalization.

use metalx_dialect::Type;
use metalx_dialect::ops::stablehlo;

use super::Check;
use super::subject::{Subject, axes, axis, kinds, of_kind, pick, rank, same_element, without};
use crate::normalize::packing::Packing;

pub fn dot(s: &Subject) -> Check {
    let [lhs, rhs] = s.tensors()?;
    let (mut left, right) = (lhs.shape(), rhs.shape());
    let ranks_fit = (1..=2).contains(&left.len()) && (1..=2).contains(&right.len());
    require!(ranks_fit && left.pop() == Some(right[0]), "cannot multiply {lhs} by {rhs}");
    s.gives(&[&left, &right[1..]].concat(), s.result()?.element())
}

pub fn dot_general(s: &Subject, op: stablehlo::DotGeneral) -> Check {
    let &[lhs, rhs, ..] = s.all_tensors()? else {
        return Err(format!("takes at least 2 operands, but has {}", s.inputs.len()));
    };
    let (numbers, [left, right]) = (op.dot_dimension_numbers(), Packing::of(op)?);
    // The sizes of an operand's batching, contracting and other axes.
    let sizes = |side: &str, shape: Vec<i64>, batch: &[usize], summed: &[usize]| -> Check<[Vec<i64>; 3]> {
        let names = format!("{side}_batching_dimensions' and '{side}_contracting_dimensions");
        let both = axes(&names, [batch, summed].concat(), shape.len())?;
        Ok([pick(&shape, batch), pick(&shape, summed), without(&shape, &both)])
    };
    let [batch, summed, rows] =
        sizes("lhs", left.dense_shape(lhs), &numbers.lhs_batching_dimensions, &numbers.lhs_contracting_dimensions)?;
    let [other_batch, other_summed, columns] =
        sizes("rhs", right.dense_shape(rhs), &numbers.rhs_batching_dimensions, &numbers.rhs_contracting_dimensions)?;
    require!(batch == other_batch, "has batching axes of different sizes, {batch:?} and {other_batch:?}");
    require!(summed == other_summed, "has contracting axes of different sizes, {summed:?} and {other_summed:?}");
    s.gives(&[batch, rows, columns].concat(), s.result()?.element())
}

/// The batch shape and the order of a tensor of square matrices.
fn squares(a: Type) -> Check<(Vec<i64>, i64)> {
    of_kind(a, kinds::INEXACT)?;
    match &a.shape()[..] {
        [batch @ .., rows, columns] if rows == columns => Ok((batch.to_vec(), *rows)),
        _ => Err(format!("needs square matrices, but has {a}")),
    }
}

pub fn cholesky(s: &Subject) -> Check {
    let [a] = s.tensors()?;
    squares(a).and(s.gives_types(&[a]))
}

pub fn triangular_solve(s: &Subject, op: stablehlo::TriangularSolve) -> Check {
    let [a, b] = s.tensors()?;
    let (batch, order) = squares(a)?;
    same_element(a, b)?;
    let is_valid = op.transpose_a() != stablehlo::TransposeKind::TransposeInvalid;
    require!(is_valid, "needs 'transpose_a' to be one of NO_TRANSPOSE, TRANSPOSE, ADJOINT");
    let shared = batch.len() + usize::from(!op.left_side());
    let fits = rank(a) == rank(b) && b.shape().starts_with(&batch) && b.shape()[shared] == order;
    require!(fits, "cannot solve with {a} for {b}");
    s.gives_types(&[b])
}

pub fn fft(s: &Subject, op: stablehlo::Fft) -> Check {
    let ([operand], lengths) = (s.tensors()?, op.fft_length());
    let kind = op.fft_type();
    require!((1..=rank(operand).min(3)).contains(&lengths.len()), "needs 1 to 3 lengths, and no more than its rank");
    of_kind(operand, if kind == stablehlo::FftType::Rfft { kinds::FLOAT } else { kinds::COMPLEX })?;
    let full = [&operand.shape()[..rank(operand) - lengths.len()], &lengths].concat();
    let mut half = full.clone();
    half[full.len() - 1] = lengths[lengths.len() - 1].signum() + lengths[lengths.len() - 1] / 2;
    let (from, to, element) = match kind {
        stablehlo::FftType::Rfft => (&full, &half, Type::complex(operand.element())),
        stablehlo::FftType::Irfft => (&half, &full, operand.element().part()),
        _ => (&full, &full, operand.element()),
    };
    require!(operand.shape() == *from, "needs an operand of shape {from:?} for these lengths, but has {operand}");
    s.gives(to, element)
}

/// What an operand or a result of batch normalization is like.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The first operand.
    Input,
    /// A vector with one value for each feature.
    PerFeature,
}

pub fn batch_norm(s: &Subject, op: stablehlo::BatchNorm, takes: &[Role], gives: &[Role]) -> Check {
    let operand = *s.all_tensors()?.first().ok_or("needs an operand")?;
    of_kind(operand, kinds::FLOAT)?;
    let features =
        Type::tensor(&[operand.shape()[axis("feature_index", op.feature_index(), rank(operand))?]], operand.element());
    let types = |roles: &[Role]| {
        roles.iter().map(|&role| if role == Role::Input { operand } else { features }).collect::<Vec<_>>()
    };
    require!(s.inputs == types(takes), "takes {:?} here, not {:?}", types(takes), s.inputs);
    s.gives_types(&types(gives))
}
