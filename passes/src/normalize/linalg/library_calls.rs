//! `metalx-expand-library-calls`: what a program that was exported for another platform asks of LAPACK, cuSOLVER or a
//! TPU's compiler, as the ops and calls that later passes expand.
//!
//! The layouts that such a call asks for concern only memory, so its matrices are taken as they are.

use metalx_dialect::ops::stablehlo::TransposeKind;
use metalx_dialect::ops::{Key, Reading, annotations, stablehlo};
use metalx_dialect::{Attr, Op, Pass, Result, Type};

use super::{coordinates, diagonal, eigh, lu, qr, require_matrices};
use crate::normalize::dsl::{self, COLUMN, ROW, Tensor, fill};
use crate::normalize::rewrite::{Expansion, expand, require, setting};

pub const PASS: Pass = Pass {
    name: "metalx-expand-library-calls",
    summary: "Write calls to LAPACK, cuSOLVER and LuDecomposition as StableHLO",
    run,
};

/// What a call does, by LAPACK's name for it where it has one.
#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    /// Cholesky's factor, and a status.
    Potrf,
    /// A triangular solve.
    Trsm,
    /// The LU factors, pivots that count from 1, and a status.
    Getrf,
    /// The LU factors, pivots that count from 0, and their permutation.
    LuDecomposition,
    PivotsToPermutation,
    /// The QR factors as reflectors.
    Geqrf,
    /// The product of those reflectors.
    Orgqr,
    /// The eigenvectors and eigenvalues of a Hermitian matrix, and a status.
    Syevd,
}

fn run(module: Op) -> Result {
    expand(module, |op| routine(op).is_some(), expansion)
}

/// The routine that `op` calls. In `lapack_sgetrf_ffi`, the letter before its name is that of the element type.
pub fn routine(op: Op) -> Option<Routine> {
    let target = stablehlo::CustomCall::cast(op)?.call_target_name();
    let name = match target.split_once('_') {
        None if target == "LuDecomposition" => return Some(Routine::LuDecomposition),
        Some(("cu" | "hip", "lu_pivots_to_permutation")) => return Some(Routine::PivotsToPermutation),
        Some(("lapack", typed_name)) => typed_name.strip_prefix(['s', 'd', 'c', 'z'])?,
        Some(("cusolver" | "hipsolver", name)) => name,
        _ => return None,
    };
    Some(match name.strip_suffix("_ffi")? {
        "potrf" => Routine::Potrf,
        "trsm" => Routine::Trsm,
        "getrf" => Routine::Getrf,
        "geqrf" => Routine::Geqrf,
        "orgqr" | "ungqr" => Routine::Orgqr,
        "syevd" | "heevd" => Routine::Syevd,
        _ => return None,
    })
}

fn expansion(op: Op, operands: &[Tensor]) -> Expansion {
    let (routine, types) = (routine(op).expect("it was chosen"), op.result_types());
    let &a = operands.first().ok_or("needs an operand")?;
    if routine == Routine::PivotsToPermutation {
        let count = *types[0].shape().last().ok_or("needs a result with an axis")?;
        require(a.rank() > 0 && a.element() == Type::int(32) && a.size(-1) <= count, "needs a vector of i32 pivots")?;
        return Ok(vec![lu::permutation(a, count)]);
    }
    require_matrices(a)?;
    let is_square = a.size(ROW) == a.size(COLUMN);
    require(is_square || !matches!(routine, Routine::Potrf | Routine::Trsm | Routine::Syevd), "needs square matrices")?;
    let success = || fill(Type::tensor(&a.shape()[..a.shape().len() - 2], Type::int(32)), 0);
    Ok(match routine {
        _ if a.ty().count() == 0 && routine != Routine::LuDecomposition => {
            types.iter().map(|&ty| fill(ty, 0)).collect()
        }
        Routine::Potrf => cholesky(a, reads_lower(op)?),
        Routine::Trsm => vec![triangular_solve(op, operands)?],
        Routine::Geqrf => call(qr::FACTOR, "", operands, &types),
        Routine::Orgqr => call(qr::PRODUCT, "", operands, &types),
        Routine::Syevd => {
            require(types.len() == 3, "must give vectors, values and a status")?;
            // Sorted, with the sweeps and the tolerance that JAX asks of a TPU.
            let config = format!("{},1,100,1e-6", u8::from(reads_lower(op)?));
            [call(eigh::TARGET, &config, operands, &types[..2]), vec![success()]].concat()
        }
        _ => {
            let [packed, pivots] = lu::factor(a.widened());
            match routine {
                Routine::Getrf => vec![packed.convert(a.element()), pivots + 1, first_zero_pivot(packed)],
                _ => vec![packed.convert(a.element()), pivots, lu::permutation(pivots, a.size(ROW))],
            }
        }
    })
}

fn call(target: &str, config: &str, operands: &[Tensor], types: &[Type]) -> Vec<Tensor> {
    let b = dsl::builder();
    let call = stablehlo::CustomCall::build(&b, &dsl::values(operands), target).backend_config(Attr::string(config));
    dsl::tensors(&call.results(types).results())
}

/// One of LAPACK's settings, which must be among `letters`.
fn letter(op: Op, key: Key<i64>, letters: &str) -> Reading<char> {
    let code = setting(op, &key)?;
    let found = letters.chars().find(|&letter| Some(letter as i64) == code);
    found.ok_or_else(|| format!("needs the setting '{}' to be one of the letters {letters}", key.name()))
}

fn reads_lower(op: Op) -> Reading<bool> {
    setting(op, &annotations::LOWER)?.map_or_else(|| Ok(letter(op, annotations::UPLO, "LU")? == 'L'), Ok)
}

/// The other triangle keeps what it held. The status is 1 for a matrix that is not positive definite.
fn cholesky(a: Tensor, lower: bool) -> Vec<Tensor> {
    let factor = Tensor(stablehlo::Cholesky::build(&dsl::builder(), a.0).lower(lower).value(a.ty()));
    let (row, column) = coordinates(a);
    let has_failed = factor.at(ROW, 0).at(COLUMN, 0).real().is_nan().any(&[ROW, COLUMN]);
    vec![a.except(if lower { row.ge(column) } else { row.le(column) }, factor), has_failed.convert(Type::int(32))]
}

/// LAPACK's status: the position of the first zero on the diagonal, from 1, or else 0.
fn first_zero_pivot(packed: Tensor) -> Tensor {
    let steps = packed.size(ROW).min(packed.size(COLUMN));
    let pivots = diagonal(packed.slice(ROW, 0..steps));
    let first = pivots.equals(0.0).select(pivots.positions(ROW), steps).reduce(&[ROW, COLUMN], steps, Tensor::min);
    (first + 1).except(first.equals(steps), 0)
}

fn triangular_solve(op: Op, operands: &[Tensor]) -> Reading<Tensor> {
    let is_left = letter(op, annotations::SIDE, "LR")? == 'L';
    let (a, b) = match *operands {
        [a, b] => (a, b),
        // Older versions of JAX also pass a factor for the right-hand sides.
        [a, b, factor] if factor.rank() == 0 && factor.element() == b.element() => (a, b * factor),
        _ => return Err("needs a triangular matrix and right-hand sides".to_owned()),
    };
    let fits = a.rank() == b.rank() && a.element() == b.element() && {
        let free = if is_left { COLUMN } else { ROW };
        b.shape_with(free, a.size(ROW)) == a.shape()
    };
    require(fits, &format!("cannot solve with {} for {}", a.ty(), b.ty()))?;
    let transpose = match letter(op, annotations::TRANS_X, "NTC")? {
        'N' => TransposeKind::NoTranspose,
        'T' => TransposeKind::Transpose,
        _ => TransposeKind::Adjoint,
    };
    let (lower, is_unit) = (reads_lower(op)?, letter(op, annotations::DIAG, "UN")? == 'U');
    Ok(Tensor(
        stablehlo::TriangularSolve::build(&dsl::builder(), a.0, b.0, is_left, lower, is_unit, transpose).value(b.ty()),
    ))
}
