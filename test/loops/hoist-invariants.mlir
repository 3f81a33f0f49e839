// RUN: %metalx-opt %s --metalx-convert-to-loops --metalx-hoist-invariants | FileCheck %s

// The exponential is the same in every trip. The product is not, and stays.
// CHECK: math.exp
// CHECK: metalx.while
// CHECK-NOT: math.exp
// CHECK: arith.mulf
!s = tensor<f32>
func.func @main(%start: !s, %rate: !s, %limit: !s) -> !s {
  %r = stablehlo.while(%x = %start) : !s
  cond {
    %more = stablehlo.compare LT, %x, %limit : (!s, !s) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %factor = stablehlo.exponential %rate : !s
    %next = stablehlo.multiply %x, %factor : !s
    stablehlo.return %next : !s
  }
  return %r : !s
}
