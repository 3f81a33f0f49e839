//! Expands CHLO, apart from real `erf` and `erfc`. Floats narrower than `f32` are computed in `f32`.

mod bits;
pub mod elementary;
mod gamma;
mod polynomials;
mod special;
mod structured;

use metalx_dialect::{Attr, Op, Pass, Result, Type};

use super::complex::{exponential, inverse};
use super::dsl::{self, Tensor};
use super::rewrite::{Expansion, expand, kind, require};

pub const PASS: Pass = Pass { name: "metalx-expand-chlo", summary: "Expand CHLO into StableHLO", run };

/// The targets of the custom calls that this pass expands.
pub const TARGETS: [&str; 9] = [
    "mhlo.acos",
    "mhlo.acosh",
    "mhlo.asin",
    "mhlo.asinh",
    "mhlo.atanh",
    "mhlo.cosh",
    "mhlo.erf",
    "mhlo.sinh",
    "mhlo.tan",
];

fn run(module: Op) -> Result {
    let stays = |op: Op| matches!(op.name(), "chlo.erf" | "chlo.erfc") && op.operand(0).element().is_float();
    let applies = |op: Op| op.name().starts_with("chlo.") && !stays(op) && !op.is("chlo.top_k");
    expand(module, |op| applies(op) || TARGETS.contains(&kind(op)), expansion)
}

fn expansion(op: Op, operands: &[Tensor]) -> Expansion {
    let name = &kind(op)["chlo.".len()..];
    let result = match name {
        "scan" => return structured::scan(op, operands),
        "ragged_dot" => structured::ragged_dot(op, operands)?,
        "constant" => dsl::constant(op.attr("value").ok_or("has no value")?),
        "constant_like" => constant_like(op.attr("value").ok_or("has no value")?, op.result(0).ty())?,
        _ => match name.strip_prefix("broadcast_") {
            Some(name) => broadcasting(op, name, operands)?,
            None => function(name, operands)?,
        },
    };
    Ok(vec![result])
}

fn constant_like(value: Attr, ty: Type) -> std::result::Result<Tensor, String> {
    if let Some(number) = value.as_float() {
        return Ok(dsl::fill(ty, number));
    } else if let Some(number) = value.as_int() {
        return Ok(dsl::fill(ty, number));
    }
    // `#complex.number<:f32 1.0, 2.0>`, which the C API cannot take apart.
    let text = value.to_string();
    let numbers = text.split_once(' ').and_then(|(_, rest)| rest.split('>').next()?.split_once(", "));
    let part = |text: &str| Attr::parse(&format!("{text} : {}", ty.element().part()))?.as_float();
    match numbers.and_then(|(real, imaginary)| part(real).zip(part(imaginary))) {
        Some(parts) if ty.element().is_complex() => {
            Ok(dsl::complex_table(&[], ty.element(), [parts]).broadcast_to(&ty.shape()))
        }
        _ => Err("has a value that is not a number of its type".to_owned()),
    }
}

/// An op whose operands broadcast as NumPy's do, or along `broadcast_dimensions`.
fn broadcasting(op: Op, name: &str, operands: &[Tensor]) -> std::result::Result<Tensor, String> {
    let result = Tensor(op.result(0));
    let given = op.attr("broadcast_dimensions").and_then(Attr::as_ints);
    let broadcast = |x: &Tensor| {
        let trailing = || Vec::from_iter(result.rank() - x.rank()..result.rank());
        let axes = given.clone().filter(|_| x.rank() < result.rank()).unwrap_or_else(trailing);
        let fits =
            |(size, axis): (i64, &i64)| (0..result.rank()).contains(axis) && [1, result.size(*axis)].contains(&size);
        let is_valid = axes.len() as i64 == x.rank() && x.shape().into_iter().zip(&axes).all(fits);
        is_valid.then(|| x.broadcast_in(&result.shape(), &axes))
    };
    let x: Vec<Tensor> =
        operands.iter().map(broadcast).collect::<Option<_>>().ok_or("has shapes that do not broadcast")?;
    require(x[x.len() - 2].ty() == x[x.len() - 1].ty(), "needs operands of one element type")?;
    match name {
        "next_after" | "polygamma" | "zeta" => function(name, &x),
        "compare" => {
            let convert =
                |name, kind| Some((name, dsl::stablehlo_attr(&format!("<{kind} {}>", op.attr(name)?.case()))));
            let attributes =
                [convert("comparison_direction", "comparison_direction"), convert("compare_type", "comparison_type")];
            Ok(dsl::make("stablehlo.compare", &x, &Vec::from_iter(attributes.into_iter().flatten()), result.ty()))
        }
        _ => Ok(dsl::make(&format!("stablehlo.{name}"), &x, &[], result.ty())),
    }
}

/// A function of each element.
pub fn function(name: &str, operands: &[Tensor]) -> std::result::Result<Tensor, String> {
    require(!operands.is_empty() && operands.iter().all(|x| x.ty() == operands[0].ty()), "needs operands of one type")?;
    let element = operands[0].element();
    let result = match (name, operands) {
        ("square", &[x]) if x.is_complex() => Some(elementary::complex_square(x)),
        ("square", &[x]) => Some(x * x),
        ("conj", &[x]) => Some(x.conj()),
        ("tan", &[x]) if element.part().is_float() => Some(x.tan()),
        ("mulhi", &[x, y]) if element.is_integer() => Some(bits::high_product(x, y)),
        ("next_after", &[x, y]) if element.is_float() => Some(bits::next_after(x, y)),
        (_, &[z]) if element.is_complex() => complex_function(name, z),
        _ if element.is_float() => real_function(name, &Vec::from_iter(operands.iter().map(|x| x.widened())))
            .map(|result| if result.element().is_float() { result.convert(element) } else { result }),
        _ => None,
    };
    result.ok_or_else(|| format!("is not defined for {} operands of type {element}", operands.len()))
}

fn real_function(name: &str, operands: &[Tensor]) -> Option<Tensor> {
    Some(match (name, operands) {
        ("acos", &[x]) => elementary::acos(x),
        ("acosh", &[x]) => elementary::acosh(x),
        ("asin", &[x]) => elementary::asin(x),
        ("asinh", &[x]) => elementary::asinh(x),
        ("atan", &[x]) => x.atan2(1.0),
        ("atanh", &[x]) => elementary::atanh(x),
        ("bessel_i1e", &[x]) => special::bessel_i1e(x),
        ("cosh", &[x]) => elementary::cosh(x),
        ("digamma", &[x]) => gamma::digamma(x),
        ("erf", &[x]) => dsl::elementwise("chlo.erf", &[x], x.element()),
        ("erf_inv", &[x]) => special::erf_inv(x),
        ("is_inf", &[x]) => x.is_infinite(),
        ("is_neg_inf", &[x]) => x.equals(f64::NEG_INFINITY),
        ("is_pos_inf", &[x]) => x.equals(f64::INFINITY),
        ("lgamma", &[x]) => gamma::lgamma(x),
        ("polygamma", &[n, x]) => gamma::polygamma(n, x),
        ("sinh", &[x]) => elementary::sinh(x),
        ("zeta", &[s, q]) => gamma::zeta(s, q),
        _ => return None,
    })
}

fn complex_function(name: &str, z: Tensor) -> Option<Tensor> {
    Some(match name {
        "_asin_acos_kernel" => inverse::asin_acos_kernel(z),
        "acos" => inverse::acos(z),
        "acosh" => inverse::acosh(z),
        "asin" => inverse::asin(z),
        "asinh" => inverse::asin(z.times_i()).over_i(),
        "atan" => inverse::atanh(z.times_i()).over_i(),
        "atanh" => inverse::atanh(z),
        "cosh" => exponential::cosh(z),
        "sinh" => exponential::sinh(z),
        _ => return None,
    })
}
