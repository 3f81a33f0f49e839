// RUN: %metalx-opt %s --split-input-file --stablehlo-to-metal=target=m1 | FileCheck %s

// No dispatch may outlast the target's budget. Each pair differs only in what makes the second slow.

// These multiply-adds of float32 take an M1 some tens of microseconds.
// CHECK-LABEL: module @float32
// CHECK: func.func @main
// CHECK-NOT: scf.for
// CHECK: metalx.dispatch
module @float32 {
  func.func @main(%x: tensor<512x256xf32>, %y: tensor<256x256xf32>) -> tensor<512x256xf32> {
    %p = stablehlo.dot %x, %y : (tensor<512x256xf32>, tensor<256x256xf32>) -> tensor<512x256xf32>
    return %p : tensor<512x256xf32>
  }
}

// -----

// In float64 each is 420 instructions, which with the margin is over 20 ms in all.
// CHECK-LABEL: module @float64
// CHECK: func.func @main
// CHECK: scf.for
// CHECK-NEXT: metalx.dispatch
module @float64 {
  func.func @main(%x: tensor<512x256xf64>, %y: tensor<256x256xf64>) -> tensor<512x256xf64> {
    %p = stablehlo.dot %x, %y : (tensor<512x256xf64>, tensor<256x256xf64>) -> tensor<512x256xf64>
    return %p : tensor<512x256xf64>
  }
}

// -----

// Metal adds atomically in one instruction.
// CHECK-LABEL: module @atomic_add
// CHECK: func.func @main
// CHECK-NOT: scf.for
// CHECK: return
module @atomic_add {
  func.func @main(%bins: tensor<8xf32>, %at: tensor<200000x1xi32>, %x: tensor<200000xf32>) -> tensor<8xf32> {
    %y = "stablehlo.scatter"(%bins, %at, %x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
                                                       index_vector_dim = 1>}
        : (tensor<8xf32>, tensor<200000x1xi32>, tensor<200000xf32>) -> tensor<8xf32>
    return %y : tensor<8xf32>
  }
}

// -----

// A product needs a loop of compare-exchange, and all these updates could meet in one element.
// CHECK-LABEL: module @compare_exchange
// CHECK: func.func @main
// CHECK: scf.for
// CHECK-NEXT: metalx.dispatch
module @compare_exchange {
  func.func @main(%bins: tensor<8xf32>, %at: tensor<200000x1xi32>, %x: tensor<200000xf32>) -> tensor<8xf32> {
    %y = "stablehlo.scatter"(%bins, %at, %x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.multiply %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
                                                       index_vector_dim = 1>}
        : (tensor<8xf32>, tensor<200000x1xi32>, tensor<200000xf32>) -> tensor<8xf32>
    return %y : tensor<8xf32>
  }
}
