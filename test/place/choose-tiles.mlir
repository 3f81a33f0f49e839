// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse --metalx-choose-tiles %s | FileCheck %s

// Two tiles cannot fill a GPU, so the depth is split. A matrix times a vector is not tiled.
// CHECK: %[[PARTS:.*]] = metalx.contract tensor<[[N:[0-9]+]]x64x64xf32> {{.*}} {tile = #metalx.tiling<{{.*}} matrices = true, cooperative = false>
// CHECK: metalx.reduce tensor<64x64xf32> over {{\[}}[[N]]]
// CHECK-NEXT: metalx.read %[[PARTS]]
// CHECK: metalx.contract tensor<64xf32> over [65536] rows [0] columns [] (
!wide = tensor<64x65536xf32>
func.func @main(%a: !wide, %x: tensor<65536xf32>) -> (tensor<64x64xf32>, tensor<64xf32>) {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [1] : (!wide, !wide) -> tensor<64x64xf32>
  %1 = stablehlo.dot_general %a, %x, contracting_dims = [1] x [0] : (!wide, tensor<65536xf32>) -> tensor<64xf32>
  return %0, %1 : tensor<64x64xf32>, tensor<64xf32>
}

// -----

// Integers have no simdgroup_matrix, and enough tiles need no parts.
// CHECK: metalx.contract tensor<4096x4096xi32> {{.*}} {tile = #metalx.tiling<{{.*}} matrices = false, cooperative = false>
// CHECK-NOT: metalx.reduce
!square = tensor<4096x4096xi32>
func.func @main(%a: !square) -> !square {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (!square, !square) -> !square
  return %0 : !square
}

// -----

// CHECK: metalx.contract tensor<256x256xf32> {{.*}} {tile = #metalx.tiling<rows = 32, columns = 64, depth = 8, groups_down = 1, groups_across = 2, buffers = 2, matrices = false, cooperative = false>}
!square = tensor<256x256xf32>
module attributes {metalx.tiles = "32x64x8,1x2,buffers=2,parts=1,scalar"} {
  func.func @main(%a: !square) -> !square {
    %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (!square, !square) -> !square
    return %0 : !square
  }
}
