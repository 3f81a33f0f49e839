// RUN: %metalx-opt %s --metalx-expand-complex | FileCheck %s

// The exponential becomes real functions of the parts. A complex product stays, and so does a real exponential.
// CHECK-DAG: stablehlo.exponential {{.*}} : tensor<4xf32>
// CHECK-DAG: stablehlo.cosine
// CHECK-DAG: stablehlo.sine
// CHECK: stablehlo.multiply %{{.*}}, %arg0 : tensor<4xcomplex<f32>>
// CHECK-NEXT: stablehlo.exponential %arg1
func.func @main(%z: tensor<4xcomplex<f32>>, %x: tensor<4xf32>) -> (tensor<4xcomplex<f32>>, tensor<4xf32>) {
  %0 = stablehlo.exponential %z : tensor<4xcomplex<f32>>
  %1 = stablehlo.multiply %0, %z : tensor<4xcomplex<f32>>
  %2 = stablehlo.exponential %x : tensor<4xf32>
  return %1, %2 : tensor<4xcomplex<f32>>, tensor<4xf32>
}
