//! The Stockham algorithm, which needs no reordering pass.
//!
//! Between stages, the axis is two: `[n, s]` holds `s` transforms of length `n` that are still to do. A stage of radix
//! `r` makes that `[n / r, r * s]`.

use metalx_dialect::ops::annotations;

use super::roots::{Roots, root};
use crate::normalize::dsl::{Axis, Tensor, complex_table, concatenate};

/// The butterflies, in the order in which they are taken out of a length.
const RADICES: [i64; 8] = [8, 4, 2, 3, 5, 7, 11, 13];

/// The radix of each stage, if `n` has no larger prime factor.
pub fn radices(mut n: i64) -> Option<Vec<i64>> {
    let mut radices = Vec::new();
    while n > 1 {
        // Two stages of 4 are more even than one of 8 and one of 2.
        let radix = RADICES.into_iter().find(|&radix| n % radix == 0 && (radix != 8 || n.trailing_zeros() != 4))?;
        radices.push(radix);
        n /= radix;
    }
    Some(radices)
}

/// The forward transform along `axis`, whose length is the product of `radices`.
pub fn transform(z: Tensor, axis: Axis, radices: &[i64]) -> Tensor {
    let stage = |z: Tensor, &radix: &i64| {
        let (n, stride) = (z.size(axis - 1), z.size(axis));
        let m = n / radix;
        let inputs = Vec::from_iter((0..radix).map(|j| z.slice(axis - 1, j * m..(j + 1) * m).insert_axis(axis - 1)));
        let twiddle = |(k, output): (i64, Tensor)| match k == 0 || m == 1 {
            true => output,
            false => output * Roots { count: m, period: n, linear: k, quadratic: 0 }.along(axis - 2, z.element()),
        };
        let outputs = Vec::from_iter((0..).zip(butterfly(&inputs)).map(twiddle));
        let joined = concatenate(&outputs, axis - 1);
        annotations::BUNDLE.set(joined.0.op().expect("a concatenation"));
        joined.regroup(axis - 1, 2, &[radix * stride])
    };
    radices.iter().fold(z.insert_axis(axis), stage).remove_axis(axis - 1)
}

/// The transform of a few tensors, element by element.
fn butterfly(x: &[Tensor]) -> Vec<Tensor> {
    let n = x.len();
    if n % 2 == 1 {
        return odd_butterfly(x);
    }
    let half = |first: usize| butterfly(&Vec::from_iter(x.iter().copied().skip(first).step_by(2)));
    let turn = |(k, odd): (usize, Tensor)| match 4 * k {
        0 => odd,
        quarters if quarters == n => odd.over_i(),
        _ => odd * complex_table(&[], odd.element(), [root(k as i64, n as i64)]),
    };
    let pairs = Vec::from_iter(half(0).into_iter().zip(half(1).into_iter().enumerate().map(turn)));
    pairs.iter().map(|&(even, odd)| even + odd).chain(pairs.iter().map(|&(even, odd)| even - odd)).collect()
}

/// Outputs `k` and `n - k` share a sum of cosine terms, and differ in the sign of a sum of sine terms.
fn odd_butterfly(x: &[Tensor]) -> Vec<Tensor> {
    let n = x.len();
    let mut y = vec![(1..=n / 2).fold(x[0], |sum, j| sum + (x[j] + x[n - j])); n];
    for k in 1..=n / 2 {
        let root = |j: usize| root((j * k % n) as i64, n as i64);
        let sine_term = |j: usize| (x[j] - x[n - j]) * root(j).1;
        let cosines = (1..=n / 2).fold(x[0], |sum, j| sum + (x[j] + x[n - j]) * root(j).0);
        let sines = (2..=n / 2).fold(sine_term(1), |sum, j| sum + sine_term(j)).times_i();
        (y[k], y[n - k]) = (cosines + sines, cosines - sines);
    }
    y
}
