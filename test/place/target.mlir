// RUN: %metalx-opt %s --split-input-file --verify-diagnostics --metalx-loops --metalx-split-reductions | FileCheck %s

// A figure that the attribute leaves out is the profile's. 16 rows give each of an M1's 8 cores a threadgroup.
// CHECK-LABEL: module @fills
// CHECK: metalx.reduce tensor<16xf32> over [65536]
module @fills attributes {metalx.target = #metalx.target<"m1", {}>} {
  func.func @main(%x: tensor<16x65536xf32>) -> tensor<16xf32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<16x65536xf32>, tensor<f32>) -> tensor<16xf32>
    return %y : tensor<16xf32>
  }
}

// -----

// With more cores, the rows are cut into chunks.
// CHECK-LABEL: module @idle
// CHECK: metalx.reduce tensor<16x16xf32> over [4096]
module @idle attributes {metalx.target = #metalx.target<"m1", {cores = 64}>} {
  func.func @main(%x: tensor<16x65536xf32>) -> tensor<16xf32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<16x65536xf32>, tensor<f32>) -> tensor<16xf32>
    return %y : tensor<16xf32>
  }
}

// -----

// expected-error @below {{has an invalid target: a target has no figure "kores"}}
module attributes {metalx.target = #metalx.target<"m1", {kores = 64}>} {
  func.func @main() { return }
}

// -----

// expected-error @below {{has an invalid target: its cores cannot be f32}}
module attributes {metalx.target = #metalx.target<"m1", {cores = f32}>} {
  func.func @main() { return }
}

// -----

// expected-error @below {{has an invalid target: no target is named "g4"}}
module attributes {metalx.target = #metalx.target<"g4", {}>} {
  func.func @main() { return }
}

// -----

// expected-error @below {{has the wrong kind of value for "metalx.target"}}
module attributes {metalx.target = "m1"} {
  func.func @main() { return }
}
