// RUN: %metalx-opt %s --metalx-expand-legacy | FileCheck %s

// The old ops become the general ones, which themselves stay.
// CHECK: stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0]
// CHECK-NEXT: stablehlo.broadcast_in_dim %arg1, dims = [1]
// CHECK-NEXT: stablehlo.dot_general %arg1, %arg1, contracting_dims = [0] x [0]
func.func @main(%a: tensor<2x3xf32>, %v: tensor<3xf32>) -> (tensor<2xf32>, tensor<4x3xf32>, tensor<f32>) {
  %0 = stablehlo.dot %a, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  %1 = stablehlo.broadcast %v, sizes = [4] : (tensor<3xf32>) -> tensor<4x3xf32>
  %2 = stablehlo.dot_general %v, %v, contracting_dims = [0] x [0] : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
  return %0, %1, %2 : tensor<2xf32>, tensor<4x3xf32>, tensor<f32>
}
