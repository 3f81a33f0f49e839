// RUN: %metalx-opt %s --metalx-mark-lanewise | FileCheck %s --implicit-check-not=metalx.lanewise

!state = tensor<3x4xf32>
!mask = tensor<3x4xi1>

// CHECK-LABEL: @frozen
// CHECK: stablehlo.reduce{{.*}}metalx.lanewise
func.func @frozen(%x: !state, %limit: !state, %other: !state) -> (!state, !state) {
  %0:2 = stablehlo.while(%a = %x, %b = %x) : !state, !state
  cond {
    %p = stablehlo.compare LT, %a, %limit : (!state, !state) -> !mask
    %false = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%p init: %false) applies stablehlo.or across dimensions = [0, 1] : (!mask, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %p = stablehlo.compare LT, %a, %limit : (!state, !state) -> !mask
    %mask = stablehlo.broadcast_in_dim %p, dims = [0, 1] : (!mask) -> !mask
    %new = stablehlo.add %a, %b : !state
    %next = stablehlo.select %mask, %new, %a : !mask, !state
    stablehlo.return %next, %b : !state, !state
  }
  return %0#0, %0#1 : !state, !state
}

// CHECK-LABEL: @another_predicate
func.func @another_predicate(%x: !state, %limit: !state, %other: !state) -> (!state, !state) {
  %0:2 = stablehlo.while(%a = %x, %b = %x) : !state, !state
  cond {
    %p = stablehlo.compare LT, %a, %limit : (!state, !state) -> !mask
    %false = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%p init: %false) applies stablehlo.or across dimensions = [0, 1] : (!mask, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %p = stablehlo.compare LT, %a, %other : (!state, !state) -> !mask
    %mask = stablehlo.broadcast_in_dim %p, dims = [0, 1] : (!mask) -> !mask
    %new = stablehlo.add %a, %b : !state
    %next = stablehlo.select %mask, %new, %a : !mask, !state
    stablehlo.return %next, %b : !state, !state
  }
  return %0#0, %0#1 : !state, !state
}

// CHECK-LABEL: @one_value_goes_on
func.func @one_value_goes_on(%x: !state, %limit: !state, %other: !state) -> (!state, !state) {
  %0:2 = stablehlo.while(%a = %x, %b = %x) : !state, !state
  cond {
    %p = stablehlo.compare LT, %a, %limit : (!state, !state) -> !mask
    %false = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%p init: %false) applies stablehlo.or across dimensions = [0, 1] : (!mask, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %p = stablehlo.compare LT, %a, %limit : (!state, !state) -> !mask
    %mask = stablehlo.broadcast_in_dim %p, dims = [0, 1] : (!mask) -> !mask
    %new = stablehlo.add %a, %b : !state
    %next = stablehlo.select %mask, %new, %a : !mask, !state
    stablehlo.return %next, %new : !state, !state
  }
  return %0#0, %0#1 : !state, !state
}
