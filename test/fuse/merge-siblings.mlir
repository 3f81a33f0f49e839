// RUN: %metalx-opt --metalx-loops --metalx-fuse --split-input-file %s | FileCheck %s

// Siblings merge. One that needs the other's result cannot, and a very short one is a map.
// CHECK: metalx.reduce tensor<f32>, tensor<f32> over [100]
// CHECK: metalx.reduce tensor<f32> over [100]
// CHECK-NOT: metalx.reduce
// CHECK: return
func.func @main(%x: tensor<100xf32>, %few: tensor<3xf32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<100xf32>, tensor<f32>) -> tensor<f32>
  %max = stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [0] : (tensor<100xf32>, tensor<f32>) -> tensor<f32>
  %each = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<100xf32>
  %less = stablehlo.subtract %x, %each : tensor<100xf32>
  %min = stablehlo.reduce(%less init: %zero) applies stablehlo.minimum across dimensions = [0] : (tensor<100xf32>, tensor<f32>) -> tensor<f32>
  %short = stablehlo.reduce(%few init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  return %max, %min, %short : tensor<f32>, tensor<f32>, tensor<f32>
}
