// RUN: %metalx check %s | FileCheck %s
// CHECK: 2 passed, 0 failed

// The second value is beyond what i8 holds. The custom call check.eq gives a boolean.
!quantized = tensor<2x!quant.uniform<i8:f32, 0.25:3>>
func.func @quantize_and_dequantize() {
  %x = stablehlo.constant dense<[0.3, 100.0]> : tensor<2xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> !quantized
  %y = stablehlo.uniform_dequantize %q : (!quantized) -> tensor<2xf32>
  check.expect_eq_const %y, dense<[0.25, 31.0]> : tensor<2xf32>
  %same = stablehlo.custom_call @check.eq(%x, %y) : (tensor<2xf32>, tensor<2xf32>) -> tensor<i1>
  check.expect_eq_const %same, dense<false> : tensor<i1>
  return
}

// On one device, each of these gives its operand.
!t = tensor<2xf32>
func.func @shardy() {
  %0 = sdy.constant dense<[1.0, 2.0]> : !t
  %1 = "sdy.all_gather"(%0) : (!t) -> !t
  %2 = "sdy.all_reduce"(%1) : (!t) -> !t
  %3 = "sdy.all_slice"(%2) : (!t) -> !t
  %4 = "sdy.all_to_all"(%3) : (!t) -> !t
  %5 = "sdy.collective_permute"(%4) : (!t) -> !t
  %6 = "sdy.data_flow_edge"(%5) : (!t) -> !t
  %7 = "sdy.propagation_barrier"(%6) : (!t) -> !t
  %8 = "sdy.reduce_scatter"(%7) : (!t) -> !t
  %9 = "sdy.replicated_to_unreduced"(%8) : (!t) -> !t
  %10 = "sdy.sharded_to_unreduced"(%9) : (!t) -> !t
  %last = "sdy.named_computation"(%10) ({
  ^bb0(%x: !t):
    sdy.return %x : !t
  }) : (!t) -> !t
  check.expect_eq_const %last, dense<[1.0, 2.0]> : !t
  return
}
