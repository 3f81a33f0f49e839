// RUN: %metalx-opt %s --split-input-file --metalx-expand-approx-top-k | FileCheck %s

// The exact answer is a valid approximate one. A short axis is sorted whole, and its first three are taken.
// CHECK-NOT: ApproxTopK
// CHECK: stablehlo.sort
// CHECK: stablehlo.slice {{.*}} [0:3]
func.func private @greater(%a: tensor<f32>, %b: tensor<f32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<i1> {
  %0 = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %0 : tensor<i1>
}
func.func @main(%x: tensor<9xf32>, %at: tensor<9xi32>, %least: tensor<f32>, %none: tensor<i32>) -> tensor<3xi32> {
  %0:2 = stablehlo.custom_call @ApproxTopK(%x, %at, %least, %none)
    {called_computations = [@greater], mhlo.backend_config = {reduction_dim = 0 : i64, top_k = 3 : i64}}
    : (tensor<9xf32>, tensor<9xi32>, tensor<f32>, tensor<i32>) -> (tensor<3xf32>, tensor<3xi32>)
  return %0#1 : tensor<3xi32>
}

// -----

// Without a comparator it stays, with the reason for metalx-check-normalized to report.
// CHECK: custom_call @ApproxTopK{{.*}}has no comparator
func.func @main(%x: tensor<9xf32>, %least: tensor<f32>) -> tensor<3xf32> {
  %0 = stablehlo.custom_call @ApproxTopK(%x, %least) : (tensor<9xf32>, tensor<f32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
