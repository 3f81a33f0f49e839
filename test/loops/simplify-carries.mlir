// RUN: %metalx-opt %s --metalx-convert-to-loops --metalx-simplify-carries | FileCheck %s

// The limit does not change, and nothing needs the sum. The step is no result, but the value that is one needs it.
// CHECK: metalx.while carrying {{.*}} : tensor<f32>, tensor<f32> (
// CHECK: metalx.read %arg2[]
// CHECK-NOT: arith.addf
!s = tensor<f32>
func.func @main(%start: !s, %first_step: !s, %end: !s) -> !s {
  %r:4 = stablehlo.while(%x = %start, %step = %first_step, %limit = %end, %sum = %start) : !s, !s, !s, !s
  cond {
    %more = stablehlo.compare LT, %x, %limit : (!s, !s) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.multiply %x, %step : !s
    %smaller = stablehlo.sqrt %step : !s
    %total = stablehlo.add %sum, %x : !s
    stablehlo.return %next, %smaller, %limit, %total : !s, !s, !s, !s
  }
  return %r#0 : !s
}
