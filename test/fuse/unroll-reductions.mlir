// RUN: %metalx-opt %s --metalx-loops --metalx-unroll-reductions | FileCheck %s

// Three values are written out, and a hundred are not.
// CHECK: metalx.map tensor<100xf32> (%[[ROW:.*]]) {
// CHECK-DAG: metalx.read %arg0[%[[ROW]], 0]
// CHECK-DAG: metalx.read %arg0[%[[ROW]], 1]
// CHECK-DAG: metalx.read %arg0[%[[ROW]], 2]
// CHECK: metalx.reduce tensor<3xf32> over [100]
func.func @main(%x: tensor<100x3xf32>) -> (tensor<100xf32>, tensor<3xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %rows = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<100x3xf32>, tensor<f32>) -> tensor<100xf32>
  %columns = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<100x3xf32>, tensor<f32>) -> tensor<3xf32>
  return %rows, %columns : tensor<100xf32>, tensor<3xf32>
}
