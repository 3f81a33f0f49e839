// RUN: %metalx-opt %s --split-input-file --metalx-expand-top-k | FileCheck %s

// Of 4,096 elements, only the maxima of 128 blocks are sorted, and then the elements of the best 4 blocks.
// CHECK: stablehlo.reduce{{.*}} stablehlo.maximum {{.*}}tensor<128x32xi32>
// CHECK: stablehlo.sort
// CHECK: }) : (tensor<128xi32>, tensor<128xi32>)
// CHECK: stablehlo.gather
// CHECK: stablehlo.sort
// CHECK: }) : (tensor<128xi32>, tensor<128xi32>)
func.func @main(%x: tensor<4096xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %values, %positions = chlo.top_k(%x, k = 4) : tensor<4096xi32> -> (tensor<4xi32>, tensor<4xi32>)
  return %values, %positions : tensor<4xi32>, tensor<4xi32>
}

// -----

// Complex numbers have no largest.
// CHECK: chlo.top_k{{.*}}needs one real operand
func.func @main(%x: tensor<8xcomplex<f32>>) -> tensor<2xi32> {
  %values, %positions = chlo.top_k(%x, k = 2) : tensor<8xcomplex<f32>> -> (tensor<2xcomplex<f32>>, tensor<2xi32>)
  return %positions : tensor<2xi32>
}
