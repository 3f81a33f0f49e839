// RUN: %metalx-opt %s --metalx-normalize="shapes=5x4,scalar" | FileCheck %s
// RUN: %metalx compile %s --shapes 5x4,scalar --stop-after metalx-normalize | FileCheck %s
// RUN: not %metalx compile %s --emit msl 2>&1 | FileCheck %s --check-prefix=OPEN
// RUN: not %metalx explain %s --shapes 5x3,scalar 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: not %metalx explain %s --shapes 1x4,scalar 2>&1 | FileCheck %s --check-prefix=FEW

// CHECK: @main(%arg0: tensor<5x4xf32>, %arg1: tensor<f32>) -> tensor<5xf32>
// OPEN: takes tensor<?x4xf32> as argument 0, which has a dynamic shape: give the shape of each argument
// OTHER: takes tensor<?x4xf32> as argument 0, but got the shape [5, 3]
// FEW: shapes-option.mlir:[[@LINE+5]]:3: error: {{.*}} fails: needs two rows, not 1
func.func @main(%x: tensor<?x4xf32>, %zero: tensor<f32>) -> tensor<?xf32> {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x4xf32>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %enough = stablehlo.compare GE, %rows, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%enough, %rows) {error_message = "needs two rows, not {0}", has_side_effect = true}
    : (tensor<i1>, tensor<i32>) -> ()
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<?x4xf32>, tensor<f32>) -> tensor<?xf32>
  return %sums : tensor<?xf32>
}
