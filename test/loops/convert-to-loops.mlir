// RUN: %metalx-opt --metalx-convert-to-loops --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: func @main(%arg0: tensor<8xi32>)
// CHECK-SAME: metalx.signature = (tensor<8xui32>) -> tensor<8xui32>
// CHECK: metalx.map tensor<8xi32> (%[[I:.*]]) {
// CHECK-NEXT: metalx.read %arg0[-%[[I]] + 7]
func.func @main(%x: tensor<8xui32>) -> tensor<8xui32> {
  %y = stablehlo.reverse %x, dims = [0] : tensor<8xui32>
  return %y : tensor<8xui32>
}

// -----

// A pad guards its read.
// CHECK: metalx.map tensor<7xf32> (%[[I:.*]]) {
// CHECK-NEXT: %[[IN:.*]] = metalx.within [%[[I]] - 1] of [4]
// CHECK-NEXT: scf.if %[[IN]]
// CHECK-NEXT: metalx.read %arg0[%[[I]] - 1]
func.func @main(%x: tensor<4xf32>, %fill: tensor<f32>) -> tensor<7xf32> {
  %y = stablehlo.pad %x, %fill, low = [1], high = [2], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<7xf32>
  return %y : tensor<7xf32>
}

// -----

// A roll needs none.
// CHECK: metalx.map tensor<8xf32> (%[[I:.*]]) {
// CHECK-NEXT: metalx.read %arg0[(%[[I]] + 5) mod 8]
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %end = stablehlo.slice %x [5:8] : (tensor<8xf32>) -> tensor<3xf32>
  %start = stablehlo.slice %x [0:5] : (tensor<8xf32>) -> tensor<5xf32>
  %y = stablehlo.concatenate %end, %start, dim = 0 : (tensor<3xf32>, tensor<5xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// A window that reaches back to the start is a scan, and a shorter one is not.
// CHECK: metalx.scan tensor<8xf32> along 0
// CHECK: metalx.reduce tensor<8xf32> over [7] commutative
func.func @main(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %all = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 8>, padding = dense<[[7, 0]]> : tensor<1x2xi64>} : (tensor<8xf32>, tensor<f32>) -> tensor<8xf32>
  %some = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 7>, padding = dense<[[6, 0]]> : tensor<1x2xi64>} : (tensor<8xf32>, tensor<f32>) -> tensor<8xf32>
  return %all, %some : tensor<8xf32>, tensor<8xf32>
}

// -----

// With its input dilated by 2, a convolution sums over 2 of its 4 taps.
// CHECK: metalx.contract {{.*}} over [2, 3]
func.func @main(%x: tensor<1x3x9xf32>, %w: tensor<5x3x4xf32>) -> tensor<1x5x14xf32> {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {lhs_dilate = [2]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x3x9xf32>, tensor<5x3x4xf32>) -> tensor<1x5x14xf32>
  return %y : tensor<1x5x14xf32>
}

// -----

func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{run --metalx-expand-cholesky first}}
  %y = stablehlo.cholesky %x : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
