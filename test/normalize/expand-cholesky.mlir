// RUN: %metalx-opt %s --split-input-file --metalx-expand-cholesky | FileCheck %s

// A small matrix is one loop over its columns, without products.
// CHECK: stablehlo.while
// CHECK: stablehlo.sqrt
// CHECK-NOT: {{stablehlo.while|stablehlo.dot_general|stablehlo.cholesky}}
// CHECK: {{ }}return
func.func @main(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = stablehlo.cholesky %a, lower = true : tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// -----

// With a size that is not known, it stays.
// CHECK: stablehlo.cholesky
func.func @main(%a: tensor<?x8x8xf32>) -> tensor<?x8x8xf32> {
  %0 = stablehlo.cholesky %a, lower = true : tensor<?x8x8xf32>
  return %0 : tensor<?x8x8xf32>
}
