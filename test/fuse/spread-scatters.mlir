// RUN: %metalx-opt %s --split-input-file --metalx-loops --metalx-spread-scatters | FileCheck %s

// Sixteen bins get 1,024 copies, with eight updates for each element.
// CHECK: metalx.scatter %{{.*}} : tensor<16x1024xi32> over [131072] colliding [0]
// CHECK: metalx.reduce tensor<16xi32> over [1024] commutative
func.func @main(%bins: tensor<16xi32>, %at: tensor<131072x1xi32>, %u: tensor<131072xi32>) -> tensor<16xi32> {
  %0 = "stablehlo.scatter"(%bins, %at, %u) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<16xi32>, tensor<131072x1xi32>, tensor<131072xi32>) -> tensor<16xi32>
  return %0 : tensor<16xi32>
}

// -----

// Copies of so many bins would cost more than the updates.
// CHECK: metalx.scatter %arg0 : tensor<50000xi32>
func.func @main(%bins: tensor<50000xi32>, %at: tensor<131072x1xi32>, %u: tensor<131072xi32>) -> tensor<50000xi32> {
  %0 = "stablehlo.scatter"(%bins, %at, %u) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<50000xi32>, tensor<131072x1xi32>, tensor<131072xi32>) -> tensor<50000xi32>
  return %0 : tensor<50000xi32>
}
