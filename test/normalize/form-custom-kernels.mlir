// RUN: %metalx-opt %s --split-input-file --metalx-form-custom-kernels | FileCheck %s

// What is updated in place comes first, among the operands and among the results.
// CHECK: %[[KERNEL:.*]]:2 = metalx.custom_kernel "step"(%arg1, %arg0)
// CHECK-SAME: buffers = ["total", "seen", "x"]
// CHECK-SAME: in_place = 1
// CHECK: return %[[KERNEL]]#1, %[[KERNEL]]#0
func.func @main(%x: tensor<8xf16>, %total: tensor<8xf32>) -> (tensor<8xi1>, tensor<8xf32>) {
  %0:2 = stablehlo.custom_call @metalx.kernel(%x, %total) {backend_config = "{\"name\": \"step\", \"source\": \"\", \"inputs\": [\"x\", \"total\"], \"outputs\": [\"seen\", \"total\"], \"grid\": [8, 1, 1], \"threadgroup\": [8, 1, 1]}"}
    : (tensor<8xf16>, tensor<8xf32>) -> (tensor<8xi1>, tensor<8xf32>)
  return %0#0, %0#1 : tensor<8xi1>, tensor<8xf32>
}

// -----

// A call that describes no kernel is left for the legality pass to report.
// CHECK-NOT: metalx.custom_kernel
// CHECK: stablehlo.custom_call @metalx.kernel
// CHECK-SAME: missing field `source`
func.func @main() -> tensor<8xf32> {
  %0 = stablehlo.custom_call @metalx.kernel() {backend_config = "{\"name\": \"step\"}"} : () -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
