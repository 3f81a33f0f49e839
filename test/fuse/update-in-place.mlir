// RUN: %metalx-opt %s --split-input-file --metalx-loops --metalx-fuse-producers --metalx-update-in-place | FileCheck %s

// One element of the cache is written, and no slice is copied.
// CHECK-LABEL: func.func
// CHECK-NEXT: metalx.scatter %arg0 : tensor<4x1000xf32> over [1, 1]
// CHECK-NOT: metalx.scatter
func.func @main(%cache: tensor<4x1000xf32>, %key: tensor<1x1xf32>, %layer: tensor<i32>, %at: tensor<i32>) -> tensor<4x1000xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %old = stablehlo.dynamic_slice %cache, %layer, %zero, sizes = [1, 1000] : (tensor<4x1000xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1000xf32>
  %new = stablehlo.dynamic_update_slice %old, %key, %zero, %at : (tensor<1x1000xf32>, tensor<1x1xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1000xf32>
  %next = stablehlo.dynamic_update_slice %cache, %new, %layer, %zero : (tensor<4x1000xf32>, tensor<1x1000xf32>, tensor<i32>, tensor<i32>) -> tensor<4x1000xf32>
  return %next : tensor<4x1000xf32>
}

// -----

// The slice goes to another layer than it came from.
// CHECK-LABEL: func.func
// CHECK: metalx.map tensor<1x1000xf32>
// CHECK: metalx.scatter %arg0 : tensor<4x1000xf32> over [1, 1000]
func.func @main(%cache: tensor<4x1000xf32>, %key: tensor<1x1xf32>, %layer: tensor<i32>, %at: tensor<i32>) -> tensor<4x1000xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %old = stablehlo.dynamic_slice %cache, %layer, %zero, sizes = [1, 1000] : (tensor<4x1000xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1000xf32>
  %new = stablehlo.dynamic_update_slice %old, %key, %zero, %at : (tensor<1x1000xf32>, tensor<1x1xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1000xf32>
  %next = stablehlo.dynamic_update_slice %cache, %new, %at, %zero : (tensor<4x1000xf32>, tensor<1x1000xf32>, tensor<i32>, tensor<i32>) -> tensor<4x1000xf32>
  return %next : tensor<4x1000xf32>
}
