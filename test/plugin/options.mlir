// A pass, a stage and the whole pipeline take options as upstream's do.

// RUN: %metalx-opt --metalx-loops --metalx-choose-tiles="tiles=32x64x8,1x2" %s | FileCheck %s
// RUN: %metalx-opt --metalx-loops --metalx-place="tiles=32x64x8,1x2" %s | FileCheck %s
// RUN: %metalx-opt --pass-pipeline='builtin.module(metalx-loops,metalx-place{tiles=32x64x8,1x2})' %s | FileCheck %s
// CHECK: #metalx.tiling<rows = 32, columns = 64, depth = 8, groups_down = 1, groups_across = 2,

// RUN: %metalx-opt --stablehlo-to-metal %s | FileCheck %s --check-prefix=MATRICES
// MATRICES: simdgroup_multiply_accumulate
// RUN: %metalx-opt --stablehlo-to-metal=tiles=scalar %s | FileCheck %s --check-prefix=SCALAR
// SCALAR-NOT: simdgroup_multiply_accumulate

// RUN: not %metalx-opt --stablehlo-to-metal=tile=scalar %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: no such option tile
// RUN: not %metalx-opt --stablehlo-to-metal=tiles=large %s 2>&1 | FileCheck %s --check-prefix=WRONG
// WRONG: asks for tiles with "large"
func.func @main(%x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %0 : tensor<256x256xf32>
}
