// RUN: %metalx-opt %s --split-input-file --metalx-loops --metalx-widen-accumulations | FileCheck %s

// The long sum is kept in f32. The short one, and the maximum, which is exact, stay as they are.
// CHECK: %[[WIDE:.*]] = metalx.reduce tensor<3xf32> over [500]
// CHECK: arith.addf {{.*}} : f32
// CHECK: metalx.read %[[WIDE]]
// CHECK-NEXT: arith.truncf
// CHECK: metalx.reduce tensor<500xbf16> over [3]
// CHECK: metalx.reduce tensor<3xbf16> over [500]
func.func @main(%x: tensor<500x3xbf16>) -> (tensor<3xbf16>, tensor<500xbf16>, tensor<3xbf16>) {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %long = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<500x3xbf16>, tensor<bf16>) -> tensor<3xbf16>
  %short = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<500x3xbf16>, tensor<bf16>) -> tensor<500xbf16>
  %most = stablehlo.reduce(%x init: %zero) applies stablehlo.maximum across dimensions = [0] : (tensor<500x3xbf16>, tensor<bf16>) -> tensor<3xbf16>
  return %long, %short, %most : tensor<3xbf16>, tensor<500xbf16>, tensor<3xbf16>
}

// -----

// A scatter works on a wide copy of its target.
// CHECK: %[[COPY:.*]] = metalx.map tensor<10xf32>
// CHECK: metalx.scatter %[[COPY]] : tensor<10xf32> over [300] colliding [0]
// CHECK: metalx.map tensor<10xf16>
func.func @main(%bins: tensor<10xf16>, %at: tensor<300x1xi32>, %u: tensor<300xf16>) -> tensor<10xf16> {
  %0 = "stablehlo.scatter"(%bins, %at, %u) ({
  ^bb0(%a: tensor<f16>, %b: tensor<f16>):
    %sum = stablehlo.add %a, %b : tensor<f16>
    stablehlo.return %sum : tensor<f16>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<10xf16>, tensor<300x1xi32>, tensor<300xf16>) -> tensor<10xf16>
  return %0 : tensor<10xf16>
}
