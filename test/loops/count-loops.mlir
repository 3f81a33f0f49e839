// RUN: %metalx-opt %s --split-input-file --metalx-convert-to-loops --metalx-count-loops | FileCheck %s

// From 2 to 10 in steps of 2 is four trips, and the counter is no longer carried.
// CHECK: metalx.for 4 carrying %{{[a-z0-9]*}} : tensor<4xf32> (
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %r:2 = stablehlo.while(%i = %two, %y = %x) : tensor<i32>, tensor<4xf32>
  cond {
    %more = stablehlo.compare LT, %i, %ten : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %two : tensor<i32>
    %root = stablehlo.sqrt %y : tensor<4xf32>
    stablehlo.return %next, %root : tensor<i32>, tensor<4xf32>
  }
  return %r#1 : tensor<4xf32>
}

// -----

// A bound that is an argument is not known.
// CHECK: metalx.while
func.func @main(%end: tensor<i32>) -> tensor<i32> {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %r = stablehlo.while(%i = %two) : tensor<i32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %two : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %r : tensor<i32>
}
