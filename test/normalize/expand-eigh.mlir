// RUN: %metalx-opt %s --split-input-file --metalx-expand-eigh | FileCheck %s

// A loop of sweeps holds a loop of rounds, and the eigenvalues are then sorted.
// CHECK-COUNT-2: stablehlo.while
// CHECK: stablehlo.sort
// CHECK-NOT: custom_call
// CHECK: {{ }}return
func.func @main(%a: tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>) {
  %vectors, %values = stablehlo.custom_call @Eigh(%a) {backend_config = "1,1,100,1e-6"}
    : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>)
  return %vectors, %values : tensor<4x4xf32>, tensor<4xf32>
}

// -----

// Without its settings it stays, with the reason for metalx-check-normalized to report.
// CHECK: custom_call @Eigh{{.*}}needs a backend_config
func.func @main(%a: tensor<4x4xf32>) -> tensor<4xf32> {
  %vectors, %values = stablehlo.custom_call @Eigh(%a) : (tensor<4x4xf32>) -> (tensor<4x4xf32>, tensor<4xf32>)
  return %values : tensor<4xf32>
}
