// RUN: %metalx-opt --metalx-loops --metalx-fuse --metalx-insert-copies %s | FileCheck %s

// A donated argument is updated in place, and the caller's own is copied first.
// CHECK: metalx.scatter %arg0
// CHECK: %[[COPY:.*]] = metalx.map tensor<9xf32>
// CHECK-NEXT: metalx.read %arg1
// CHECK: metalx.scatter %[[COPY]]
func.func @main(%given: tensor<9xf32> {tf.aliasing_output = 0 : i32}, %kept: tensor<9xf32>, %new: tensor<2xf32>, %at: tensor<i32>) -> (tensor<9xf32>, tensor<9xf32>) {
  %0 = stablehlo.dynamic_update_slice %given, %new, %at : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  %1 = stablehlo.dynamic_update_slice %kept, %new, %at : (tensor<9xf32>, tensor<2xf32>, tensor<i32>) -> tensor<9xf32>
  return %0, %1 : tensor<9xf32>, tensor<9xf32>
}
