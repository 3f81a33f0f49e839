// RUN: %metalx-opt %s --split-input-file --metalx-loops --metalx-fuse --metalx-split-reductions | FileCheck %s

// One sum cannot fill a GPU, so many threadgroups each sum a part, and a second reduction sums the parts.
// CHECK: %[[PARTS:.*]] = metalx.reduce tensor<[[COUNT:[0-9]+]]xf32> over
// CHECK: metalx.reduce tensor<f32> over {{\[}}[[COUNT]]]
// CHECK-NEXT: metalx.read %[[PARTS]]
func.func @main(%x: tensor<4194304xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<4194304xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// -----

// Many sums fill it as they are.
// CHECK: metalx.reduce tensor<4096xf32> over [65536]
// CHECK-NOT: metalx.reduce
func.func @main(%x: tensor<4096x65536xf32>) -> tensor<4096xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<4096x65536xf32>, tensor<f32>) -> tensor<4096xf32>
  return %sums : tensor<4096xf32>
}
