// A product whose factor is made from many loads gets a smaller tile on an M1, whose registers it would crowd.

// RUN: %metalx-opt --metalx-loops=target=m1 --metalx-fuse --metalx-place %s | FileCheck %s --check-prefix=SMALL
// RUN: %metalx-opt --metalx-loops=target=m1,product_values=1024 --metalx-fuse --metalx-place %s | FileCheck %s

// CHECK: #metalx.tiling<rows = 64, columns = 64,
// SMALL: #metalx.tiling<
// SMALL-NOT: rows = 64, columns = 64,
// SMALL-SAME: groups_down
!rows = tensor<16384x64xf32>
func.func @main(%a: !rows, %b: !rows, %c: !rows, %d: !rows, %e: !rows, %w: tensor<64x64xf32>) -> !rows {
  %0 = stablehlo.add %a, %b : !rows
  %1 = stablehlo.add %0, %c : !rows
  %2 = stablehlo.add %1, %d : !rows
  %3 = stablehlo.add %2, %e : !rows
  %4 = stablehlo.dot_general %3, %w, contracting_dims = [1] x [0] : (!rows, tensor<64x64xf32>) -> !rows
  return %4 : !rows
}
