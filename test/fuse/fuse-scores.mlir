// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse-producers --metalx-fuse-scores %s | FileCheck %s

// Each of two products sums the scores along another side.
// CHECK-NOT: metalx.contract
// CHECK-COUNT-2: metalx.attention tensor<16384x64xf32> over [16384, 64] channels [3] rows [0] columns [1] attributes {kind = "sum"}
!points = tensor<16384x64xf32>
!pairs = tensor<16384x16384xf32>
func.func @main(%x: !points, %y: !points) -> (!points, !points) {
  %scores = stablehlo.dot_general %x, %y, contracting_dims = [1] x [1] : (!points, !points) -> !pairs
  %weights = stablehlo.tanh %scores : !pairs
  %a = stablehlo.dot_general %weights, %y, contracting_dims = [1] x [0] : (!pairs, !points) -> !points
  %b = stablehlo.dot_general %weights, %x, contracting_dims = [0] x [0] : (!pairs, !points) -> !points
  return %a, %b : !points, !points
}

// -----

// A sum along both sides has no rows to divide among threadgroups.
// CHECK-NOT: metalx.attention
// CHECK: metalx.reduce tensor<f32>
!points = tensor<16384x64xf32>
!pairs = tensor<16384x16384xf32>
func.func @main(%x: !points, %y: !points) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %scores = stablehlo.dot_general %x, %y, contracting_dims = [1] x [1] : (!points, !points) -> !pairs
  %sum = stablehlo.reduce(%scores init: %zero) applies stablehlo.add across dimensions = [0, 1] : (!pairs, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}
