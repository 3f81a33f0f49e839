// RUN: %metalx-opt %s --split-input-file --verify-diagnostics --metalx-expand-quantized --metalx-simplify | FileCheck %s

// The arguments are their integers. The product is of integers too, and is scaled once.
// CHECK: @main(%arg0: tensor<2x8xi8>, %arg1: tensor<8x3xi8>)
// CHECK: stablehlo.subtract {{.*}} : tensor<2x8xi32>
// CHECK: stablehlo.dot_general {{.*}} : (tensor<2x8xi32>, tensor<8x3xi32>) -> tensor<2x3xi32>
// CHECK: dense<[5.000000e-01, 1.000000e+00, 2.000000e+00]>
!x = tensor<2x8x!quant.uniform<i8:f32, 0.5:3>>
!w = tensor<8x3x!quant.uniform<i8<-127:127>:f32:1, {1.0, 2.0, 4.0}>>
!y = tensor<2x3x!quant.uniform<i8:f32, 8.0>>
func.func @main(%x: !x, %w: !w) -> !y {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !y
  return %0 : !y
}

// -----

// What only moves elements converts nothing.
// CHECK: @main
// CHECK-NEXT: stablehlo.reverse %arg0, dims = [0] : tensor<4xui8>
// CHECK-NEXT: return
!x = tensor<4x!quant.uniform<u8:f32, 0.5:128>>
func.func @main(%x: !x) -> !x {
  %0 = stablehlo.reverse %x, dims = [0] : !x
  return %0 : !x
}

// -----

// expected-error @+1 {{which needs one scale for each position along its axis}}
func.func @main(%x: tensor<3x!quant.uniform<i8:f32:0, {1.0, 2.0}>>) {
  return
}
