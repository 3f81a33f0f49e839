// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse --metalx-orient-products %s | FileCheck %s

// CHECK: %[[P:.*]] = metalx.contract tensor<48x32xf32> over [16] rows [1] columns [0]
// CHECK: metalx.map tensor<48x32xf32> (%[[I:.*]], %[[J:.*]]) {
// CHECK-NEXT: metalx.read %[[P]][%[[I]], %[[J]]]
func.func @main(%a: tensor<32x16xf32>, %b: tensor<16x48xf32>) -> tensor<48x32xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<32x16xf32>, tensor<16x48xf32>) -> tensor<32x48xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<32x48xf32>) -> tensor<48x32xf32>
  return %1 : tensor<48x32xf32>
}

// -----

// A product that is also needed as it is stays so.
// CHECK: metalx.contract tensor<32x48xf32>
func.func @main(%a: tensor<32x16xf32>, %b: tensor<16x48xf32>) -> (tensor<32x48xf32>, tensor<48x32xf32>) {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<32x16xf32>, tensor<16x48xf32>) -> tensor<32x48xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<32x48xf32>) -> tensor<48x32xf32>
  return %0, %1 : tensor<32x48xf32>, tensor<48x32xf32>
}

// -----

// A product that is read as it lies keeps its order.
// CHECK: metalx.contract tensor<32x48xf32> over [16] rows [0] columns [1]
func.func @main(%a: tensor<32x16xf32>, %b: tensor<16x48xf32>) -> tensor<32x48xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<32x16xf32>, tensor<16x48xf32>) -> tensor<32x48xf32>
  %1 = stablehlo.tanh %0 : tensor<32x48xf32>
  return %1 : tensor<32x48xf32>
}
