// RUN: %metalx-opt --metalx-loops --metalx-place --metalx-plan %s | FileCheck %s

// Without the fuse stage each reversal is stored. The third lies where the first did, and the second cannot.
// CHECK: %[[ALL:.*]] = metalx.alloc : memref<33554432xi8, "device">
// CHECK-NEXT: metalx.view %[[ALL]] at 0
// CHECK-NEXT: metalx.view %[[ALL]] at 16777216
// CHECK-NEXT: metalx.view %[[ALL]] at 0
func.func @main(%x: tensor<4194304xf32>) -> tensor<4194304xf32> {
  %0 = stablehlo.reverse %x, dims = [0] : tensor<4194304xf32>
  %1 = stablehlo.reverse %0, dims = [0] : tensor<4194304xf32>
  %2 = stablehlo.reverse %1, dims = [0] : tensor<4194304xf32>
  %3 = stablehlo.reverse %2, dims = [0] : tensor<4194304xf32>
  return %3 : tensor<4194304xf32>
}
