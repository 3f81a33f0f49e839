// RUN: %metalx-opt --metalx-loops --split-input-file %s | FileCheck %s

// The counter becomes an index, the bound and the unused sum are not carried, and the exponential is hoisted.
// CHECK: math.exp
// CHECK: metalx.for 4 carrying %arg0 : tensor<4xf32>
// CHECK-NOT: math.exp
// CHECK: return
func.func @main(%x: tensor<4xf32>, %rate: tensor<4xf32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %r:4 = stablehlo.while(%i = %two, %end = %ten, %y = %x, %unused = %x) : tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<4xf32>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %two : tensor<i32>
    %factor = stablehlo.exponential %rate : tensor<4xf32>
    %scaled = stablehlo.multiply %y, %factor : tensor<4xf32>
    %sum = stablehlo.add %unused, %y : tensor<4xf32>
    stablehlo.return %next, %end, %scaled, %sum : tensor<i32>, tensor<i32>, tensor<4xf32>, tensor<4xf32>
  }
  return %r#2 : tensor<4xf32>
}

// -----

// This counter wraps before it passes its bound, so the loop is not counted.
// CHECK: metalx.while
func.func @main() -> tensor<i8> {
  %step = stablehlo.constant dense<100> : tensor<i8>
  %end = stablehlo.constant dense<120> : tensor<i8>
  %r = stablehlo.while(%i = %step) : tensor<i8>
  cond {
    %more = stablehlo.compare LT, %i, %end : (tensor<i8>, tensor<i8>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %step : tensor<i8>
    stablehlo.return %next : tensor<i8>
  }
  return %r : tensor<i8>
}
