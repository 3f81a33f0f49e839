// RUN: %metalx-opt %s --split-input-file --metalx-expand-batch-norm | FileCheck %s

// scale * (x - mean) / sqrt(variance + epsilon) + offset
// CHECK: stablehlo.subtract %arg0
// CHECK: stablehlo.sqrt
// CHECK: stablehlo.divide
// CHECK: stablehlo.multiply
// CHECK: %[[RESULT:.*]] = stablehlo.add
// CHECK-NEXT: return %[[RESULT]]
!each = tensor<3xf32>
func.func @main(%x: tensor<2x3xf32>, %scale: !each, %offset: !each, %mean: !each, %variance: !each) -> tensor<2x3xf32> {
  %0 = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance) {epsilon = 0.001 : f32, feature_index = 1 : i64}
    : (tensor<2x3xf32>, !each, !each, !each, !each) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// -----

// With a size that is not known, it stays.
// CHECK: stablehlo.batch_norm_inference
func.func @main(%x: tensor<?x3xf32>, %each: tensor<3xf32>) -> tensor<?x3xf32> {
  %0 = "stablehlo.batch_norm_inference"(%x, %each, %each, %each, %each) {epsilon = 0.001 : f32, feature_index = 1 : i64}
    : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}
