// RUN: %metalx-opt %s --metalx-expand-chlo | FileCheck %s

// The real error function stays, since the kernels have a function for it.
// CHECK: %[[ROWS:.*]] = stablehlo.broadcast_in_dim %arg1, dims = [1]
// CHECK-NEXT: %[[SUM:.*]] = stablehlo.add %arg0, %[[ROWS]]
// CHECK-NEXT: %[[SQUARE:.*]] = stablehlo.multiply %[[SUM]], %[[SUM]]
// CHECK-NEXT: chlo.erf %[[SQUARE]]
func.func @main(%x: tensor<2x3xf32>, %row: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = chlo.broadcast_add %x, %row : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = chlo.square %0 : tensor<2x3xf32> -> tensor<2x3xf32>
  %2 = chlo.erf %1 : tensor<2x3xf32> -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}
