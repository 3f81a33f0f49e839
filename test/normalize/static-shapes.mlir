// RUN: %metalx-opt %s --metalx-static-shapes --metalx-simplify | FileCheck %s

// CHECK: func.func @main({{.*}}) -> (tensor<12xf32>, tensor<2xf32>, tensor<i32>)
// CHECK-NEXT: stablehlo.reshape %arg0
// CHECK-NEXT: stablehlo.negate {{.*}} tensor<12xf32>
// CHECK: stablehlo.dynamic_slice
// Arithmetic that no shape needs is left to run.
// CHECK: stablehlo.add
func.func @main(%x: tensor<3x4xf32>, %start: tensor<1xi32>, %end: tensor<1xi32>) -> (tensor<?xf32>, tensor<2xf32>, tensor<i32>) {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<3x4xf32>) -> tensor<i32>
  %columns = stablehlo.get_dimension_size %x, dim = 1 : (tensor<3x4xf32>) -> tensor<i32>
  %count = stablehlo.multiply %rows, %columns : tensor<i32>
  %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
  %flat = stablehlo.dynamic_reshape %x, %shape : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<?xf32>
  %negated = stablehlo.negate %flat : tensor<?xf32>
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %part = stablehlo.real_dynamic_slice %flat, %start, %end, %one
    : (tensor<?xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<2xf32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %four = stablehlo.add %two, %two : tensor<i32>
  return %negated, %part, %four : tensor<?xf32>, tensor<2xf32>, tensor<i32>
}
