// RUN: %metalx-opt %s --split-input-file --metalx-expand-qr | FileCheck %s

// One loop carries the matrix and the reflectors' factors.
// CHECK: stablehlo.while{{.*}} tensor<8x4xf32>, tensor<1x4xf32>
// CHECK-NOT: custom_call
// CHECK: {{ }}return
func.func @main(%a: tensor<8x4xf32>) -> (tensor<8x4xf32>, tensor<4xf32>) {
  %packed, %factors = stablehlo.custom_call @Qr(%a) : (tensor<8x4xf32>) -> (tensor<8x4xf32>, tensor<4xf32>)
  return %packed, %factors : tensor<8x4xf32>, tensor<4xf32>
}

// -----

// Integers stay, with the reason for metalx-check-normalized to report.
// CHECK: custom_call @Qr{{.*}}needs floating-point or complex matrices
func.func @main(%a: tensor<8x4xi32>) -> tensor<4xi32> {
  %packed, %factors = stablehlo.custom_call @Qr(%a) : (tensor<8x4xi32>) -> (tensor<8x4xi32>, tensor<4xi32>)
  return %factors : tensor<4xi32>
}
