// DEFINE: %{before} = --metalx-loops --metalx-fuse --metalx-place --metalx-localize
// RUN: %metalx-opt %s --split-input-file %{before} --metalx-reuse-memory --metalx-assign-memory | FileCheck %s

// Each element of the result needs only the element that it replaces, so it lies in the donated argument.
// CHECK-NOT: metalx.alloc
// CHECK: return %arg0
func.func @main(%x: tensor<4194304xf32> {tf.aliasing_output = 0 : i32}) -> tensor<4194304xf32> {
  %y = stablehlo.sqrt %x : tensor<4194304xf32>
  return %y : tensor<4194304xf32>
}

// -----

// A reversal would overwrite elements that other threads still need.
// CHECK: %[[FRESH:.*]] = metalx.alloc
// CHECK: return %[[FRESH]]
func.func @main(%x: tensor<4194304xf32> {tf.aliasing_output = 0 : i32}) -> tensor<4194304xf32> {
  %y = stablehlo.reverse %x, dims = [0] : tensor<4194304xf32>
  return %y : tensor<4194304xf32>
}
