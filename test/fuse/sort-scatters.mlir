// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-sort-scatters %s | FileCheck %s

// Updates of 64 bits are sorted and summed; those of 32 are left to atomics.
// CHECK: metalx.sort tensor<3000xi32>, tensor<3000xi32>
// CHECK: metalx.map tensor<93xi64>
// CHECK: metalx.map tensor<2xi64>
// CHECK: metalx.map tensor<3000xi64>
// CHECK: metalx.scatter %arg0 : tensor<10xi64> over [3000] colliding []
// CHECK-NOT: metalx.sort
// CHECK: metalx.scatter %arg1 : tensor<10xi32> over [3000] colliding [0]
func.func @main(%wide: tensor<10xi64>, %narrow: tensor<10xi32>, %at: tensor<3000x1xi32>, %u: tensor<3000xi64>, %v: tensor<3000xi32>) -> (tensor<10xi64>, tensor<10xi32>) {
  %0 = "stablehlo.scatter"(%wide, %at, %u) ({
  ^bb0(%a: tensor<i64>, %b: tensor<i64>):
    %sum = stablehlo.add %a, %b : tensor<i64>
    stablehlo.return %sum : tensor<i64>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<10xi64>, tensor<3000x1xi32>, tensor<3000xi64>) -> tensor<10xi64>
  %1 = "stablehlo.scatter"(%narrow, %at, %v) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<10xi32>, tensor<3000x1xi32>, tensor<3000xi32>) -> tensor<10xi32>
  return %0, %1 : tensor<10xi64>, tensor<10xi32>
}

// -----

// Rows have one key each, and their sums are kept in f32.
// CHECK: metalx.sort tensor<2048xi32>, tensor<2048xi32>
// CHECK: metalx.map tensor<64x128xf32>
// CHECK: metalx.scatter %arg0 : tensor<500x128xbf16> over [2048, 128] colliding []
func.func @main(%table: tensor<500x128xbf16>, %at: tensor<2048x1xi32>, %rows: tensor<2048x128xbf16>) -> tensor<500x128xbf16> {
  %0 = "stablehlo.scatter"(%table, %at, %rows) ({
  ^bb0(%a: tensor<bf16>, %b: tensor<bf16>):
    %sum = stablehlo.add %a, %b : tensor<bf16>
    stablehlo.return %sum : tensor<bf16>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<500x128xbf16>, tensor<2048x1xi32>, tensor<2048x128xbf16>) -> tensor<500x128xbf16>
  return %0 : tensor<500x128xbf16>
}
