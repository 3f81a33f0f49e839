//! Programs of the kinds that Apple's compiler is reported to get wrong, that NVIDIA's does, or that fast math would
//! spoil.
//!
//! Those that a target's switch avoids are in `workarounds`. An unrolled sorting network is covered by the sorts among
//! the kernel forms.

use super::case::Case;

pub fn cases() -> Vec<Case> {
    vec![long_loop(), clamped_index(), constant_division(), reversed_rows(), fast_math()]
}

/// A long accumulation, which indexes a small local vector at run time.
fn long_loop() -> Case {
    let function = "(%x: tensor<4xf32>) -> tensor<4xf32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<4xf32> cond {
        %trips = stablehlo.constant dense<20001> : tensor<i32>
        %go = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %one = stablehlo.constant dense<1> : tensor<i32>
        %four = stablehlo.constant dense<4> : tensor<i32>
        %step = stablehlo.constant dense<0.5> : tensor<1xf32>
        %at = stablehlo.remainder %i, %four : tensor<i32>
        %old = stablehlo.dynamic_slice %v, %at, sizes = [1] : (tensor<4xf32>, tensor<i32>) -> tensor<1xf32>
        %new = stablehlo.add %old, %step : tensor<1xf32>
        %w = stablehlo.dynamic_update_slice %v, %new, %at : (tensor<4xf32>, tensor<1xf32>, tensor<i32>) -> tensor<4xf32>
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next, %w : tensor<i32>, tensor<4xf32>
      }
      return %r#1 : tensor<4xf32> }";
    Case::new("a long loop with a run-time index", function)
        .input([1., 2., 3., 4.])
        .gives([2501.5, 2502., 2503., 2504.])
}

fn clamped_index() -> Case {
    let function = "(%x: tensor<5xi32>, %low: tensor<i32>, %high: tensor<i32>)
        -> (tensor<2xi32>, tensor<2xi32>, tensor<5xi32>) {
      %0 = stablehlo.dynamic_slice %x, %low, sizes = [2] : (tensor<5xi32>, tensor<i32>) -> tensor<2xi32>
      %1 = stablehlo.dynamic_slice %x, %high, sizes = [2] : (tensor<5xi32>, tensor<i32>) -> tensor<2xi32>
      %2 = stablehlo.clamp %low, %x, %high : (tensor<i32>, tensor<5xi32>, tensor<i32>) -> tensor<5xi32>
      return %0, %1, %2 : tensor<2xi32>, tensor<2xi32>, tensor<5xi32> }";
    let case = Case::new("an integer clamp", function).input([-9., -1., 3., 7., 20.]).input([-2.]).input([8.]);
    case.gives([-9., -1.]).gives([7., 20.]).gives([-2., -1., 3., 7., 8.])
}

fn constant_division() -> Case {
    let function = "(%x: tensor<6xui32>) -> (tensor<6xui32>, tensor<6xui32>) {
      %seven = stablehlo.constant dense<7> : tensor<6xui32>
      %large = stablehlo.constant dense<4294967293> : tensor<6xui32>
      %0 = stablehlo.divide %x, %seven : tensor<6xui32>
      %1 = stablehlo.remainder %large, %x : tensor<6xui32>
      return %0, %1 : tensor<6xui32>, tensor<6xui32> }";
    let x = [3, 13, 65_537, 1 << 31, u32::MAX - 4, u32::MAX];
    let case = Case::new("division with a constant operand", function).input(x.map(f64::from));
    case.gives(x.map(|x| (x / 7).into())).gives(x.map(|x| (4_294_967_293 % x).into()))
}

/// Its addresses are a constant plus a difference that can be negative.
fn reversed_rows() -> Case {
    let function = "(%x: tensor<8x768xi32>) -> tensor<8x32xi32> {
      %back = stablehlo.reverse %x, dims = [1] : tensor<8x768xi32>
      %runs = stablehlo.reshape %back : (tensor<8x768xi32>) -> tensor<8x32x24xi32>
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r = stablehlo.reduce(%runs init: %zero) applies stablehlo.add across dimensions = [2]
        : (tensor<8x32x24xi32>, tensor<i32>) -> tensor<8x32xi32>
      return %r : tensor<8x32xi32> }";
    let x: Vec<f64> = (0..8 * 768).map(f64::from).collect();
    let sums: Vec<f64> = x.chunks(768).flat_map(|row| row.rchunks(24).map(|run| run.iter().sum())).collect();
    Case::new("rows that are read backwards", function).input(x).gives(sums)
}

fn fast_math() -> Case {
    let function = "(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi1>, tensor<4xf32>) {
      %0 = stablehlo.tanh %x : tensor<4xf32>
      %1 = stablehlo.is_finite %x : (tensor<4xf32>) -> tensor<4xi1>
      %large = stablehlo.constant dense<1.0e30> : tensor<4xf32>
      %sum = stablehlo.add %x, %large : tensor<4xf32>
      %2 = stablehlo.subtract %sum, %large : tensor<4xf32>
      return %0, %1, %2 : tensor<4xf32>, tensor<4xi1>, tensor<4xf32> }";
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let case = Case::new("fast math is off", function).input([44.0, -100.0, infinity, nan]);
    case.gives_within("tanh", 5, [1.0, -1.0, 1.0, nan]).gives([1.0, 1.0, 0.0, 0.0]).gives([0.0, 0.0, infinity, nan])
}
