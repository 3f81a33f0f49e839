//! How many instructions a scalar op takes.
//!
//! These are the lengths of the sequences that the ops become, in Metal's library or in ours, and they are taken to be
//! the same on every GPU. What an instruction is worth is the target's to say.

use metalx_dialect::Type;
use metalx_dialect::ops::{self, arith, complex, math};

/// A division, a root or an exponential: an approximation by the hardware, and a few steps around it.
const REFINED: f64 = 8.0;
/// Any other function of `math`, with its reduction and its polynomial; or a division of integers.
const FUNCTION: f64 = 20.0;
/// Four products and two sums.
const COMPLEX_PRODUCT: f64 = 6.0;
/// One add or multiply of `f64`, which Metal lacks and the support library does on integers. Mesa compiles the two to
/// about 420 of the M1's instructions together.
const SOFT_FLOAT: f64 = 210.0;
/// An op that only moves the two words of an `f64`, or changes its sign.
const TWO_WORDS: f64 = 2.0;

/// Roughly the instructions of the scalar op `name`, whose result has type `ty`.
pub fn instructions(name: &str, ty: Type) -> f64 {
    if ty.element().part().is_f64() { on_soft_floats(name) } else { on_words(name) }
}

/// The same for one term of a `contract` that sums in `ty`.
pub fn multiply_add_instructions(ty: Type) -> f64 {
    if ty.is_complex() {
        instructions(complex::Mul::NAME, ty) + instructions(complex::Add::NAME, ty)
    } else {
        instructions(math::Fma::NAME, ty)
    }
}

fn on_words(name: &str) -> f64 {
    match name {
        // These only name bits anew, or fold into an address.
        ops::Index::NAME | arith::IndexCast::NAME | arith::Bitcast::NAME => 0.0,
        complex::Create::NAME | complex::Re::NAME | complex::Im::NAME => 0.0,
        math::Fma::NAME | math::AbsF::NAME | math::CopySign::NAME | math::Floor::NAME | math::Ceil::NAME => 1.0,
        math::CtPop::NAME | math::CountLeadingZeros::NAME => 1.0,
        complex::Mul::NAME => COMPLEX_PRODUCT,
        arith::DivF::NAME | math::Sqrt::NAME | math::Rsqrt::NAME | math::Exp::NAME | math::Exp2::NAME => REFINED,
        arith::DivSI::NAME | arith::DivUI::NAME | arith::RemSI::NAME | arith::RemUI::NAME | arith::RemF::NAME => {
            FUNCTION
        }
        _ if name.starts_with("math.") => FUNCTION,
        _ => 1.0,
    }
}

/// Each step of an op's sequence is itself a soft operation.
fn on_soft_floats(name: &str) -> f64 {
    match name {
        arith::Select::NAME | arith::NegF::NAME | math::AbsF::NAME | math::CopySign::NAME => TWO_WORDS,
        math::Fma::NAME | complex::Add::NAME | complex::Sub::NAME => 2.0 * SOFT_FLOAT,
        // No hardware approximates it, so it is a polynomial like any other function.
        math::Exp::NAME | math::Exp2::NAME => FUNCTION * SOFT_FLOAT,
        _ => on_words(name) * SOFT_FLOAT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float64_multiply_and_add_is_420_instructions_however_it_is_written() {
        assert_eq!(on_soft_floats(arith::MulF::NAME) + on_soft_floats(arith::AddF::NAME), 420.0);
        assert_eq!(on_soft_floats(math::Fma::NAME), 420.0);
    }

    #[test]
    fn moving_a_float64_is_no_arithmetic() {
        assert_eq!([arith::Select::NAME, arith::NegF::NAME, complex::Re::NAME].map(on_soft_floats), [2.0, 2.0, 0.0]);
    }
}
