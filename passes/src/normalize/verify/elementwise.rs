//! Ops that work element by element.

use metalx_dialect::Type;
use metalx_dialect::ops::{chlo, stablehlo};

use super::Check;
use super::subject::kinds::*;
use super::subject::{Subject, axes, kind, of_kind, pick, rank, same_element, same_type};

/// How the element type of a result follows from that of the operands.
#[derive(Clone, Copy)]
enum Gives {
    Same,
    Bool,
    Part,
    Complex,
    Anything,
}

/// The number of operands, which have one type; the kinds of element that they may have; and the result.
pub struct Signature(usize, u8, Gives);

/// That of the op `name`, if no more is to be checked of it.
pub fn signature(name: &str) -> Option<Signature> {
    Some(match name {
        stablehlo::Abs::NAME => Signature(1, NUMBER, Gives::Part),
        stablehlo::Add::NAME | stablehlo::Maximum::NAME | stablehlo::Minimum::NAME | stablehlo::Multiply::NAME => {
            Signature(2, ANY, Gives::Same)
        }
        stablehlo::And::NAME | stablehlo::Or::NAME | stablehlo::Xor::NAME => Signature(2, BOOL | INTEGER, Gives::Same),
        stablehlo::Atan2::NAME => Signature(2, INEXACT, Gives::Same),
        stablehlo::Cbrt::NAME
        | stablehlo::Cosine::NAME
        | stablehlo::Exp2::NAME
        | stablehlo::Exponential::NAME
        | stablehlo::ExponentialMinusOne::NAME
        | stablehlo::Log::NAME
        | stablehlo::Log2::NAME
        | stablehlo::LogPlusOne::NAME
        | stablehlo::Logistic::NAME
        | stablehlo::Rsqrt::NAME
        | stablehlo::Sine::NAME
        | stablehlo::Sqrt::NAME
        | stablehlo::Tan::NAME
        | stablehlo::Tanh::NAME
        | chlo::AsinAcosKernel::NAME
        | chlo::Acos::NAME
        | chlo::Acosh::NAME
        | chlo::Asin::NAME
        | chlo::Asinh::NAME
        | chlo::Atan::NAME
        | chlo::Atanh::NAME
        | chlo::BesselI1e::NAME
        | chlo::Conj::NAME
        | chlo::Cosh::NAME
        | chlo::Sinh::NAME
        | chlo::Tan::NAME => Signature(1, INEXACT, Gives::Same),
        stablehlo::Ceil::NAME
        | stablehlo::Floor::NAME
        | stablehlo::RoundNearestAfz::NAME
        | stablehlo::RoundNearestEven::NAME
        | chlo::Digamma::NAME
        | chlo::Erf::NAME
        | chlo::ErfInv::NAME
        | chlo::Erfc::NAME
        | chlo::Lgamma::NAME => Signature(1, FLOAT, Gives::Same),
        stablehlo::Complex::NAME => Signature(2, FLOAT, Gives::Complex),
        stablehlo::Convert::NAME => Signature(1, ANY, Gives::Anything),
        stablehlo::CountLeadingZeros::NAME | stablehlo::Popcnt::NAME => Signature(1, INTEGER, Gives::Same),
        stablehlo::Divide::NAME | stablehlo::Power::NAME | stablehlo::Subtract::NAME => {
            Signature(2, NUMBER, Gives::Same)
        }
        stablehlo::Fma::NAME => Signature(3, FLOAT, Gives::Same),
        stablehlo::Imag::NAME | stablehlo::Real::NAME => Signature(1, INEXACT, Gives::Part),
        stablehlo::IsFinite::NAME | chlo::IsInf::NAME | chlo::IsNegInf::NAME | chlo::IsPosInf::NAME => {
            Signature(1, FLOAT, Gives::Bool)
        }
        stablehlo::Negate::NAME | stablehlo::Sign::NAME | chlo::Square::NAME => Signature(1, NUMBER, Gives::Same),
        stablehlo::Not::NAME => Signature(1, BOOL | INTEGER, Gives::Same),
        stablehlo::Remainder::NAME => Signature(2, INTEGER | FLOAT, Gives::Same),
        stablehlo::ShiftLeft::NAME
        | stablehlo::ShiftRightArithmetic::NAME
        | stablehlo::ShiftRightLogical::NAME
        | chlo::Mulhi::NAME => Signature(2, INTEGER, Gives::Same),
        chlo::NextAfter::NAME | chlo::Polygamma::NAME | chlo::Zeta::NAME => Signature(2, FLOAT, Gives::Same),
        stablehlo::Compare::NAME => Signature(2, ANY, Gives::Bool),
        _ => return None,
    })
}

pub fn check(s: &Subject, Signature(count, allowed, gives): Signature) -> Check {
    let operands = s.all_tensors()?;
    require!(operands.len() == count, "takes {count} operands, but has {}", operands.len());
    operands.iter().try_for_each(|&other| same_type(operands[0], other))?;
    of_kind(operands[0], allowed)?;
    let element = operands[0].element();
    let element = match gives {
        Gives::Same => element,
        Gives::Bool => Type::bool(),
        Gives::Part => element.part(),
        Gives::Complex => Type::complex(element),
        Gives::Anything => s.result()?.element(),
    };
    s.gives(&operands[0].shape(), element)
}

pub fn reduce_precision(s: &Subject, op: stablehlo::ReducePrecision) -> Check {
    require!(op.exponent_bits() >= 1, "needs at least one exponent bit");
    require!(op.mantissa_bits() >= 0, "has a negative number of mantissa bits");
    check(s, Signature(1, FLOAT, Gives::Same))
}

fn scalar_or_like(side: Type, main: Type) -> Check {
    require!(rank(side) == 0 || side.shape() == main.shape(), "needs {side} to have rank 0 or the shape of {main}");
    Ok(())
}

pub fn clamp(s: &Subject) -> Check {
    let [low, operand, high] = s.tensors()?;
    [low, high].into_iter().try_for_each(|bound| same_element(bound, operand).and(scalar_or_like(bound, operand)))?;
    s.gives_types(&[operand])
}

pub fn select(s: &Subject) -> Check {
    let [predicate, on_true, on_false] = s.tensors()?;
    of_kind(predicate, BOOL)?;
    scalar_or_like(predicate, on_true)?;
    same_type(on_true, on_false)?;
    s.gives_types(&[on_true])
}

pub fn bitcast_convert(s: &Subject) -> Check {
    let ([operand], result) = (s.tensors()?, s.result()?);
    require!((kind(operand) == COMPLEX) == (kind(result) == COMPLEX), "cannot cast between complex and real types");
    // The narrower side has a last axis of pieces.
    let (wide, narrow) = (operand.bits().max(result.bits()), operand.bits().min(result.bits()));
    let (pieces, mut shape) = (i64::from(wide / narrow), operand.shape());
    let has_pieces = operand.bits() >= result.bits() || shape.pop() == Some(pieces);
    shape.extend((operand.bits() > result.bits()).then_some(pieces));
    let fits = wide.is_multiple_of(narrow) && has_pieces && s.gives(&shape, result.element()).is_ok();
    require!(fits, "cannot read the bits of {operand} as {result}");
    Ok(())
}

/// The op `name`, after its operands are broadcast to one shape.
pub fn broadcasting(s: &Subject, name: &str) -> Check {
    let operands = s.all_tensors()?;
    let mut shape = vec![1; operands.iter().map(|&operand| rank(operand)).max().unwrap_or(0)];
    for &operand in operands {
        let given = chlo::Broadcasting::cast(s.op).and_then(|op| op.broadcast_dimensions());
        let trailing = || (shape.len() - rank(operand)..shape.len()).collect();
        let axes = axes(
            "broadcast_dimensions",
            given.filter(|_| rank(operand) < shape.len()).unwrap_or_else(trailing),
            shape.len(),
        )?;
        require!(axes.len() == rank(operand), "needs an entry of 'broadcast_dimensions' for each axis of {operand}");
        for ((&axis, known), size) in axes.iter().zip(pick(&shape, &axes)).zip(operand.shape()) {
            require!(known == size || known == 1 || size == 1, "cannot broadcast {operands:?} to one shape");
            shape[axis] = if size == 1 { known } else { size };
        }
    }
    let inputs = operands.iter().map(|operand| Type::tensor(&shape, operand.element())).collect();
    let plain = Subject { inputs, ..Subject::new(s.op) };
    signature(name).map_or_else(|| select(&plain), |signature| check(&plain, signature))?;
    s.refined.set(plain.refined.take());
    Ok(())
}
