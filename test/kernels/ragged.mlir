// RUN: %metalx-opt %s --split-input-file --metalx-normalize --metalx-loops | FileCheck %s --check-prefix LOOPS
// RUN: %metalx-opt %s --split-input-file --metalx-normalize --metalx-loops --metalx-fuse --metalx-place --metalx-plan --metalx-kernels | FileCheck %s

// Four bands of 64 rows, each of which could visit all four groups. The main loop ends where its visits do.
// LOOPS: metalx.contract tensor<4x64x64xf32> over [4, 32] rows [1] columns [2]
// CHECK: scf.for %{{.*}} = %c0{{.*}} to %{{[0-9]+}} step {{.*}}vector<8x8xf32>
func.func @main(%x: tensor<256x32xf32>, %w: tensor<4x32x64xf32>, %sizes: tensor<4xi32>) -> tensor<256x64xf32> {
  %y = "chlo.ragged_dot"(%x, %w, %sizes) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}
    : (tensor<256x32xf32>, tensor<4x32x64xf32>, tensor<4xi32>) -> tensor<256x64xf32>
  return %y : tensor<256x64xf32>
}

// -----

// Each group's main loop ends where its rows do.
// LOOPS: metalx.contract tensor<4x512x512xf32> over [4096] rows [1] columns [2]
// CHECK: metalx.dispatch
// CHECK: scf.for %{{.*}} = %c0{{.*}} to %{{[0-9]+}} step {{.*}}vector<8x8xf32>
func.func @main(%x: tensor<4096x512xf32>, %y: tensor<4096x512xf32>, %sizes: tensor<4xi32>) -> tensor<4x512x512xf32> {
  %w = "chlo.ragged_dot"(%x, %y, %sizes) {ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [0]>}
    : (tensor<4096x512xf32>, tensor<4096x512xf32>, tensor<4xi32>) -> tensor<4x512x512xf32>
  return %w : tensor<4x512x512xf32>
}
