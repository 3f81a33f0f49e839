// RUN: %metalx-opt --metalx-loops --metalx-divide-ops="target=m1,max_kernel_lines=150" --split-input-file %s | FileCheck %s

// Four sums are too long for so small a limit, and two are not.
// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: metalx.reduce tensor<f32>, tensor<f32> over
!v = tensor<64xf32>
!s = tensor<f32>
func.func @main(%a: !v, %b: !v, %c: !v, %d: !v) -> (!s, !s, !s, !s) {
  %z = stablehlo.constant dense<0.0> : !s
  %r:4 = "stablehlo.reduce"(%a, %b, %c, %d, %z, %z, %z, %z) <{dimensions = array<i64: 0>}> ({
  ^bb0(%x0: !s, %x1: !s, %x2: !s, %x3: !s, %y0: !s, %y1: !s, %y2: !s, %y3: !s):
    %0 = stablehlo.add %x0, %y0 : !s
    %1 = stablehlo.add %x1, %y1 : !s
    %2 = stablehlo.add %x2, %y2 : !s
    %3 = stablehlo.add %x3, %y3 : !s
    stablehlo.return %0, %1, %2, %3 : !s, !s, !s, !s
  }) : (!v, !v, !v, !v, !s, !s, !s, !s) -> (!s, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !s, !s, !s, !s
}

// -----

// Each result needs the next, so the op stays whole.
// CHECK-LABEL: func.func @main
// CHECK: metalx.reduce tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32> over
!v = tensor<64xf32>
!s = tensor<f32>
func.func @main(%a: !v, %b: !v, %c: !v, %d: !v) -> (!s, !s, !s, !s) {
  %z = stablehlo.constant dense<0.0> : !s
  %r:4 = "stablehlo.reduce"(%a, %b, %c, %d, %z, %z, %z, %z) <{dimensions = array<i64: 0>}> ({
  ^bb0(%x0: !s, %x1: !s, %x2: !s, %x3: !s, %y0: !s, %y1: !s, %y2: !s, %y3: !s):
    %0 = stablehlo.add %x0, %y1 : !s
    %1 = stablehlo.add %x1, %y2 : !s
    %2 = stablehlo.add %x2, %y3 : !s
    %3 = stablehlo.add %x3, %y0 : !s
    stablehlo.return %0, %1, %2, %3 : !s, !s, !s, !s
  }) : (!v, !v, !v, !v, !s, !s, !s, !s) -> (!s, !s, !s, !s)
  return %r#0, %r#1, %r#2, %r#3 : !s, !s, !s, !s
}
