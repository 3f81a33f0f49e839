//! Products, factorizations, transforms and batch normalization.

use metalx_dialect::Type;

use super::Check;
use super::subject::{Subject, axes, kinds, of_kind, pick, rank, same_element, without};
use crate::normalize::packing::Packing;

pub fn dot(s: &Subject) -> Check {
    let [lhs, rhs] = s.tensors()?;
    let (mut left, right) = (lhs.shape(), rhs.shape());
    let ranks_fit = (1..=2).contains(&left.len()) && (1..=2).contains(&right.len());
    require!(ranks_fit && left.pop() == Some(right[0]), "cannot multiply {lhs} by {rhs}");
    s.gives(&[&left, &right[1..]].concat(), s.result()?.element())
}

pub fn dot_general(s: &Subject) -> Check {
    let &[lhs, rhs, ..] = s.all_tensors()? else {
        return Err(format!("takes at least 2 operands, but has {}", s.inputs.len()));
    };
    let (numbers, [left, right]) = (s.attr("dot_dimension_numbers")?, Packing::of(s.op)?);
    // The sizes of an operand's batching, contracting and other axes.
    let sizes = |side: &str, shape: Vec<i64>| -> Check<[Vec<i64>; 3]> {
        let [batching, contracting] = ["batching", "contracting"].map(|role| format!("{side}_{role}_dimensions"));
        let lists = [numbers.field(&batching), numbers.field(&contracting)];
        let both = axes(&format!("{batching}' and '{contracting}"), &lists.concat(), shape.len())?;
        let (batch, summed) = both.split_at(lists[0].len());
        Ok([pick(&shape, batch), pick(&shape, summed), without(&shape, &both)])
    };
    let [batch, summed, rows] = sizes("lhs", left.dense_shape(lhs))?;
    let [other_batch, other_summed, columns] = sizes("rhs", right.dense_shape(rhs))?;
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

pub fn triangular_solve(s: &Subject) -> Check {
    let [a, b] = s.tensors()?;
    let (batch, order) = squares(a)?;
    same_element(a, b)?;
    s.case("transpose_a", &["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])?;
    s.int("lower").and(s.int("unit_diagonal"))?;
    let shared = batch.len() + usize::from(s.int("left_side")? == 0);
    let fits = rank(a) == rank(b) && b.shape().starts_with(&batch) && b.shape()[shared] == order;
    require!(fits, "cannot solve with {a} for {b}");
    s.gives_types(&[b])
}

pub fn fft(s: &Subject) -> Check {
    let ([operand], lengths) = (s.tensors()?, s.list("fft_length")?);
    let kind = s.case("fft_type", &["FFT", "IFFT", "RFFT", "IRFFT"])?;
    require!((1..=rank(operand).min(3)).contains(&lengths.len()), "needs 1 to 3 lengths, and no more than its rank");
    of_kind(operand, if kind == "RFFT" { kinds::FLOAT } else { kinds::COMPLEX })?;
    let full = [&operand.shape()[..rank(operand) - lengths.len()], &lengths].concat();
    let mut half = full.clone();
    half[full.len() - 1] = lengths[lengths.len() - 1].signum() + lengths[lengths.len() - 1] / 2;
    let (from, to, element) = match kind.as_str() {
        "RFFT" => (&full, &half, Type::complex(operand.element())),
        "IRFFT" => (&half, &full, operand.element().part()),
        _ => (&full, &full, operand.element()),
    };
    require!(operand.shape() == *from, "needs an operand of shape {from:?} for these lengths, but has {operand}");
    s.gives(to, element)
}

/// `takes` and `gives` have a letter for each tensor: `x` is like the first operand, and `f` has one value a feature.
pub fn batch_norm(s: &Subject, takes: &str, gives: &str) -> Check {
    let operand = *s.all_tensors()?.first().ok_or("needs an operand")?;
    of_kind(operand, kinds::FLOAT)?;
    s.attr("epsilon")?.as_float().ok_or("needs 'epsilon' to be a float")?;
    let features = Type::tensor(&[operand.shape()[s.axis("feature_index", rank(operand))?]], operand.element());
    let types = |letters: &str| {
        letters.chars().map(|letter| if letter == 'x' { operand } else { features }).collect::<Vec<_>>()
    };
    require!(s.inputs == types(takes), "takes {:?} here, not {:?}", types(takes), s.inputs);
    s.gives_types(&types(gives))
}
