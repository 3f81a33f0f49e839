// A module that has missed a pass is refused, with the op and the pass to run.

// RUN: not %metalx-opt --metalx-fuse %s 2>&1 | FileCheck %s --check-prefix=LOOPS
// RUN: not %metalx-opt --metalx-plan %s 2>&1 | FileCheck %s --check-prefix=LOOPS
// RUN: not %metalx-opt --metalx-msl %s 2>&1 | FileCheck %s --check-prefix=LOOPS
// LOOPS: legality.mlir:{{[0-9]+}}:{{[0-9]+}}: error: 'stablehlo.constant' {{.*}} run --metalx-convert-to-loops

// RUN: not %metalx-opt --metalx-loops --metalx-plan %s 2>&1 | FileCheck %s --check-prefix=PLACE
// PLACE: error: 'metalx.{{.*}}' is in no team; run --metalx-form-teams

// RUN: not %metalx-opt --metalx-loops --metalx-form-teams %s 2>&1 | FileCheck %s --check-prefix=COPIES
// COPIES: error: 'metalx.for' takes over the memory {{.*}} run --metalx-insert-copies

// RUN: not %metalx-opt --metalx-loops --metalx-place --metalx-localize --metalx-assign-memory %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REUSE
// REUSE: error: 'metalx.for' would compute a value in the memory {{.*}} run --metalx-reuse-memory

// RUN: not %metalx-opt --metalx-loops --metalx-place --metalx-kernels %s 2>&1 | FileCheck %s --check-prefix=PLAN
// PLAN: error: 'metalx.team' has no memory yet; run --metalx-assign-memory

// RUN: not %metalx-opt --metalx-loops --metalx-place --metalx-plan --metalx-msl %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=KERNELS
// KERNELS: error: 'metalx.team' is not a kernel yet; run --metalx-lower-teams

// A module that is past a stage is left as it is.
// RUN: %metalx-opt --stablehlo-to-metal %s -o %t.once
// RUN: %metalx-opt --stablehlo-to-metal --stablehlo-to-metal %s | diff - %t.once
// RUN: %metalx-opt --metalx-normalize --metalx-loops --metalx-fuse --metalx-place --metalx-loops --metalx-fuse \
// RUN:   --stablehlo-to-metal %s | diff - %t.once

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<64xf32>
  cond {
    %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %reversed = stablehlo.reverse %y, dims = [0] : tensor<64xf32>
    stablehlo.return %next, %reversed : tensor<i32>, tensor<64xf32>
  }
  return %r#1 : tensor<64xf32>
}
