// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse-producers --metalx-block-intermediates %s | FileCheck %s

// The least of each row is written a block at a time, and the sum of each column accumulates.
// CHECK: metalx.for 32 carrying
// CHECK: metalx.contract tensor<512x16384xf32>
// CHECK-DAG: metalx.reduce tensor<512xf32> over [16384]
// CHECK-DAG: metalx.reduce tensor<16384xf32> over [512]
// CHECK-NOT: 16384x16384
// CHECK: return
!points = tensor<16384x64xf32>
!pairs = tensor<16384x16384xf32>
!each = tensor<16384xf32>
func.func @main(%x: !points, %y: !points) -> (!each, !each) {
  %most = stablehlo.constant dense<0x7F800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %pairs = stablehlo.dot_general %x, %y, contracting_dims = [1] x [1] : (!points, !points) -> !pairs
  %least = stablehlo.reduce(%pairs init: %most) applies stablehlo.minimum across dimensions = [1] : (!pairs, tensor<f32>) -> !each
  %sums = stablehlo.reduce(%pairs init: %zero) applies stablehlo.add across dimensions = [0] : (!pairs, tensor<f32>) -> !each
  return %least, %sums : !each, !each
}

// -----

// A result has to exist whole.
// CHECK: metalx.contract tensor<16384x16384xf32>
// CHECK-NOT: metalx.for
!points = tensor<16384x64xf32>
!pairs = tensor<16384x16384xf32>
!each = tensor<16384xf32>
func.func @main(%x: !points, %y: !points) -> (!pairs, !each) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %pairs = stablehlo.dot_general %x, %y, contracting_dims = [1] x [1] : (!points, !points) -> !pairs
  %sums = stablehlo.reduce(%pairs init: %zero) applies stablehlo.add across dimensions = [0] : (!pairs, tensor<f32>) -> !each
  return %pairs, %sums : !pairs, !each
}
