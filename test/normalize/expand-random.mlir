// RUN: %metalx-opt %s --split-input-file --metalx-expand-random | FileCheck %s

// A draw without a state encrypts each position with a seed from the host.
// CHECK: metalx.seed
// CHECK: stablehlo.iota
// CHECK: stablehlo.xor
// CHECK-NOT: stablehlo.rng
// CHECK: return
func.func @main(%low: tensor<f32>, %high: tensor<f32>) -> tensor<8xf32> {
  %shape = stablehlo.constant dense<8> : tensor<1xi64>
  %0 = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// A state of the wrong size stays, with the reason for metalx-check-normalized to report.
// CHECK: stablehlo.rng_bit_generator{{.*}}needs a state of 128 bits
func.func @main(%state: tensor<1xui64>) -> tensor<8xui32> {
  %next, %bits = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<1xui64>) -> (tensor<1xui64>, tensor<8xui32>)
  return %bits : tensor<8xui32>
}
