// RUN: %metalx-opt %s --metalx-expand-packed-dot | FileCheck %s

// Each scale is spread over its block of four and multiplied in. A plain product stays.
// CHECK: stablehlo.broadcast_in_dim {{.*}} -> tensor<2x2x1x1x4xf32>
// CHECK: %[[SCALED:.*]] = stablehlo.multiply %arg0
// CHECK-NEXT: stablehlo.dot_general %[[SCALED]], %arg1, contracting_dims = [1] x [0] :
// CHECK-NEXT: stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] :
!a = tensor<2x8xf32>
!b = tensor<8x3xf32>
!c = tensor<2x3xf32>
func.func @main(%a: !a, %b: !b, %scales: tensor<2x2xf32>) -> (!c, !c) {
  %0 = stablehlo.dot_general %a, %b, [%scales], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>} : (!a, !b, tensor<2x2xf32>) -> !c
  %1 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (!a, !b) -> !c
  return %0, %1 : !c, !c
}
