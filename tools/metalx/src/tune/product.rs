//! A product of matrices of small whole numbers, whose result is exact and quick to check.

use anyhow::{Result, ensure};
use metalx_program::{Element, TensorType};
use metalx_runtime::{Buffer, Runtime};

/// A whole number's real and imaginary parts.
type Number = [i64; 2];

/// A product's arguments on the device, and what its result must be.
///
/// Checking every element would take the host longer than all the timing. Freivalds' test needs only products with a
/// vector: if `C = A B` then `C r = A (B r)`, and for a random `r` a wrong `C` all but never passes.
pub struct Product {
    /// Its rows, depth and columns.
    pub shape: [usize; 3],
    pub arguments: Vec<Buffer>,
    sums: Element,
    weights: Vec<Number>,
    /// `A (B weights)`.
    weighted_rows: Vec<Number>,
}

impl Product {
    /// `factors` is `f32`, `f16`, `bf16` or `complex<f32>`.
    pub fn new(runtime: &Runtime, factors: Element, shape: [usize; 3]) -> Result<Product> {
        let [rows, depth, columns] = shape;
        let is_complex = factors == Element::C64;
        let mut random = fastrand::Rng::with_seed(0);
        let mut matrix = |count| -> Vec<[i8; 2]> {
            (0..count).map(|_| [random.i8(-2..=2), if is_complex { random.i8(-2..=2) } else { 0 }]).collect()
        };
        let (left, right) = (matrix(rows * depth), matrix(depth * columns));
        let upload = |matrix: &[[i8; 2]], shape: [usize; 2]| {
            let ty = TensorType { element: factors, shape: shape.map(|side| side as u64).into() };
            runtime.upload(ty, &encode(factors, matrix))
        };
        let arguments = vec![upload(&left, [rows, depth])?, upload(&right, [depth, columns])?];

        let weights: Vec<Number> = (0..columns).map(|_| [random.i64(1..1 << 20), 0]).collect();
        let times = |matrix: &[[i8; 2]], vector: &[Number]| -> Vec<Number> {
            matrix.chunks(vector.len()).map(|row| dot(row.iter().map(|x| x.map(i64::from)), vector)).collect()
        };
        let weighted_rows = times(&left, &times(&right, &weights));
        let sums = if is_complex { Element::C64 } else { Element::F32 };
        Ok(Product { shape, arguments, sums, weights, weighted_rows })
    }

    pub fn multiply_adds(&self) -> f64 {
        self.shape.iter().product::<usize>() as f64
    }

    /// Its StableHLO.
    pub fn source(&self) -> String {
        let (left, right) = (self.arguments[0].ty(), self.arguments[1].ty());
        let result = TensorType { element: self.sums, shape: vec![left.shape[0], right.shape[1]] };
        format!(
            "func.func @main(%a: {left}, %b: {right}) -> {result} {{
               %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({left}, {right}) -> {result}
               return %c : {result} }}"
        )
    }

    pub fn check(&self, result: &[u8]) -> Result<()> {
        let parts = self.sums.bytes() as usize / 4;
        let rows = result.as_chunks::<4>().0.chunks(parts * self.weights.len());
        for (index, (row, expected)) in rows.zip(&self.weighted_rows).enumerate() {
            let is_whole = |bytes: &[u8; 4]| f32::from(f32::from_le_bytes(*bytes) as i16) == f32::from_le_bytes(*bytes);
            let part = |bytes: Option<&[u8; 4]>| bytes.map_or(0, |bytes| f32::from_le_bytes(*bytes) as i64);
            let numbers = row.chunks(parts).map(|number| [part(number.first()), part(number.get(1))]);
            // Right sums have a few hundred at most, since their terms have both signs.
            ensure!(row.iter().all(is_whole) && dot(numbers, &self.weights) == *expected, "row {index} is wrong");
        }
        Ok(())
    }
}

fn dot(row: impl Iterator<Item = Number>, vector: &[Number]) -> Number {
    row.zip(vector)
        .fold([0, 0], |[real, imaginary], ([a, b], [c, d])| [real + a * c - b * d, imaginary + a * d + b * c])
}

/// The bytes of numbers whose parts are from -2 to 2.
fn encode(element: Element, numbers: &[[i8; 2]]) -> Vec<u8> {
    const HALVES: [u16; 5] = [0xc000, 0xbc00, 0, 0x3c00, 0x4000];
    let mut bytes = Vec::with_capacity(numbers.len() * element.bytes() as usize);
    for &[real, imaginary] in numbers {
        let float = f32::from(real).to_le_bytes();
        match element {
            Element::F16 => bytes.extend(HALVES[(real + 2) as usize].to_le_bytes()),
            Element::BF16 => bytes.extend(&float[2..]),
            Element::C64 => bytes.extend([float, f32::from(imaginary).to_le_bytes()].as_flattened()),
            _ => bytes.extend(float),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tune::trial::Trial;

    #[test]
    fn one_wrong_element_fails_the_check() {
        let runtime = Runtime::open_default().unwrap();
        for factors in [Element::F32, Element::F16, Element::BF16, Element::C64] {
            let product = Product::new(&runtime, factors, [3, 5, 4]).unwrap();
            let executable = runtime.load(metalx_compiler::compile(product.source()).unwrap()).unwrap();
            let right = Trial::new(executable, product.arguments.clone()).result().unwrap();
            product.check(&right).unwrap();
            for wrong in [100.0, 0.5, f32::NAN] {
                let mut result = right.clone();
                *result.last_chunk_mut().unwrap() = wrong.to_le_bytes();
                assert_eq!(product.check(&result).unwrap_err().to_string(), "row 2 is wrong");
            }
        }
    }
}
