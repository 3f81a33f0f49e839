// RUN: %metalx-opt %s --split-input-file --metalx-loops --metalx-guard-updates | FileCheck %s

// The update happens if the flag holds, and nothing passes over the whole tensor.
// CHECK: %[[NEW:.*]] = metalx.scatter %arg0
// CHECK: %[[FLAG:.*]] = metalx.read %arg3[]
// CHECK: %[[HAPPENS:.*]] = arith.andi {{.*}}%[[FLAG]]
// CHECK: metalx.yield %[[HAPPENS]],
// CHECK: return %[[NEW]]
func.func @main(%old: tensor<1000xf32>, %value: tensor<1xf32>, %at: tensor<i32>, %flag: tensor<i1>) -> tensor<1000xf32> {
  %new = stablehlo.dynamic_update_slice %old, %value, %at : (tensor<1000xf32>, tensor<1xf32>, tensor<i32>) -> tensor<1000xf32>
  %chosen = stablehlo.select %flag, %new, %old : tensor<i1>, tensor<1000xf32>
  return %chosen : tensor<1000xf32>
}

// -----

// The updated tensor is needed whether or not the flag holds.
// CHECK: metalx.scatter %arg0
// CHECK: metalx.map tensor<1000xf32>
// CHECK: arith.select
func.func @main(%old: tensor<1000xf32>, %value: tensor<1xf32>, %at: tensor<i32>, %flag: tensor<i1>) -> (tensor<1000xf32>, tensor<1000xf32>) {
  %new = stablehlo.dynamic_update_slice %old, %value, %at : (tensor<1000xf32>, tensor<1xf32>, tensor<i32>) -> tensor<1000xf32>
  %chosen = stablehlo.select %flag, %new, %old : tensor<i1>, tensor<1000xf32>
  return %chosen, %new : tensor<1000xf32>, tensor<1000xf32>
}
