// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-form-attention %s | FileCheck %s

// CHECK-NOT: metalx.contract
// CHECK: metalx.attention tensor<64x64xf32> over [64, 64] channels [3] rows [0] columns [1]
// CHECK: %[[SCORE:.*]] = metalx.score
// CHECK: math.absf %[[SCORE]]
!all = tensor<64x64xf32>
!each = tensor<64xf32>
func.func @main(%q: !all, %k: !all, %v: !all) -> !all {
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!all, !all) -> !all
  %x = stablehlo.abs %scores : !all
  %max = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1] : (!all, tensor<f32>) -> !each
  %level = stablehlo.broadcast_in_dim %max, dims = [0] : (!each) -> !all
  %lowered = stablehlo.subtract %x, %level : !all
  %power = stablehlo.exponential %lowered : !all
  %sum = stablehlo.reduce(%power init: %zero) applies stablehlo.add across dimensions = [1] : (!all, tensor<f32>) -> !each
  %total = stablehlo.broadcast_in_dim %sum, dims = [0] : (!each) -> !all
  %weights = stablehlo.divide %power, %total : !all
  %result = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0] : (!all, !all) -> !all
  return %result : !all
}

// -----

// Weights that are not a softmax leave the two products apart.
// CHECK-NOT: metalx.attention
// CHECK-COUNT-2: metalx.contract
!all = tensor<64x64xf32>
func.func @main(%q: !all, %k: !all, %v: !all) -> !all {
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!all, !all) -> !all
  %weights = stablehlo.tanh %scores : !all
  %result = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0] : (!all, !all) -> !all
  return %result : !all
}
