// A batched loop that the host runs goes on until its last lane is done, whichever team sees that lane.
// RUN: %metalx compile %s --stop-after metalx-place | FileCheck %s
// RUN: env METALX_CHECK=1 %metalx check --device cpu %s

// CHECK: {{^}}    %{{.*}} = metalx.while
!rows = tensor<3x200000xi32>
func.func @main() {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %limits = stablehlo.constant dense<[200000, 600000, 200000]> : tensor<3xi32>
  %start = stablehlo.constant dense<0> : !rows
  %x = stablehlo.while(%x = %start) : !rows
  cond {
    %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (!rows, tensor<i32>) -> tensor<3xi32>
    %p = stablehlo.compare LT, %sums, %limits : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %false = stablehlo.constant dense<false> : tensor<i1>
    %any = stablehlo.reduce(%p init: %false) applies stablehlo.or across dimensions = [0] : (tensor<3xi1>, tensor<i1>) -> tensor<i1>
    stablehlo.return %any : tensor<i1>
  } do {
    %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (!rows, tensor<i32>) -> tensor<3xi32>
    %p = stablehlo.compare LT, %sums, %limits : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi1>
    %mask = stablehlo.broadcast_in_dim %p, dims = [0] : (tensor<3xi1>) -> tensor<3x200000xi1>
    %one = stablehlo.constant dense<1> : !rows
    %new = stablehlo.add %x, %one : !rows
    %next = stablehlo.select %mask, %new, %x : tensor<3x200000xi1>, !rows
    stablehlo.return %next : !rows
  }
  %first = stablehlo.slice %x [0:3, 0:1] : (!rows) -> tensor<3x1xi32>
  check.expect_eq_const %first, dense<[[1], [3], [1]]> : tensor<3x1xi32>
  return
}
