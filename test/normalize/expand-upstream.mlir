// RUN: %metalx-opt %s --split-input-file --verify-diagnostics --metalx-expand-upstream | FileCheck %s

// An index becomes a tensor of i64, and only a size that the type leaves open is asked for.
// CHECK: stablehlo.get_dimension_size %arg0, dim = 0
// CHECK-NOT: stablehlo.get_dimension_size
// CHECK: %[[SHAPE:.*]] = stablehlo.concatenate {{.*}} -> tensor<2xi64>
// CHECK-NEXT: stablehlo.dynamic_broadcast_in_dim %arg1, %[[SHAPE]]
func.func @main(%x: tensor<?x4xf32>, %scalar: tensor<f32>) -> tensor<?x4xf32> {
  %shape = shape.shape_of %x : tensor<?x4xf32> -> tensor<2xindex>
  %0 = stablehlo.dynamic_broadcast_in_dim %scalar, %shape, dims = [] : (tensor<f32>, tensor<2xindex>) -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// -----

func.func @main(%x: tensor<4xf32>, %at: tensor<2x1xi32>) -> tensor<2xf32> {
  // expected-error @+1 {{'tensor.gather' is not an op that metalx can compile among StableHLO's}}
  %0 = tensor.gather %x[%at] gather_dims([0]) : (tensor<4xf32>, tensor<2x1xi32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
