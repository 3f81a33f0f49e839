// RUN: %metalx-opt %s | %metalx-opt | FileCheck %s
// RUN: %metalx-opt --mlir-print-op-generic --mlir-print-debuginfo %s | %metalx-opt | FileCheck %s

// CHECK-LABEL: @loops
// CHECK: metalx.reduce tensor<4xf32> over [6] commutative (%[[I:.*]], %[[J:.*]]) {
// CHECK-NEXT: metalx.read %arg0[%[[I]] * 6 + %[[J]]] : tensor<24xf32>
// CHECK: } init (%{{[a-z0-9]*}}) {
// CHECK-NEXT: metalx.read %arg1[] : tensor<f32>
// CHECK: } combine (%{{.*}}: f32, %{{.*}}: f32) {
// CHECK: metalx.scatter %{{.*}} : tensor<4xf32> over [24] colliding [0]
// CHECK: metalx.within [%{{.*}} floordiv 2] of [4]
func.func @loops(%x: tensor<24xf32>, %zero: tensor<f32>) -> tensor<4xf32> {
  %sums = metalx.reduce tensor<4xf32> over [6] commutative (%i, %j) {
    %0 = metalx.read %x[%i * 6 + %j] : tensor<24xf32>
    metalx.yield %0 : f32
  } init (%i) {
    %0 = metalx.read %zero[] : tensor<f32>
    metalx.yield %0 : f32
  } combine (%a: f32, %b: f32) {
    %0 = arith.addf %a, %b : f32
    metalx.yield %0 : f32
  }
  %updated = metalx.scatter %sums : tensor<4xf32> over [24] colliding [0] (%i) {
    %0 = metalx.within [%i floordiv 2] of [4]
    %1 = metalx.index [%i floordiv 2]
    %2 = metalx.read %x[%i] : tensor<24xf32>
    metalx.yield %0, %1, %2 : i1, index, f32
  } combine (%a: f32, %b: f32) {
    metalx.yield %b : f32
  }
  return %updated : tensor<4xf32>
}

// CHECK-LABEL: metalx.kernel @copy threads 32
// CHECK: metalx.load %{{.*}}[%{{.*}} * 2] : memref<64xf32, "device"> -> f32, f32
metalx.kernel @copy threads 32 attributes {micros = 1, origin = [], traffic = 512} (%m: memref<64xf32, "device">) {
  %t = metalx.thread of 32
  %0:2 = metalx.load %m[%t * 2] : memref<64xf32, "device"> -> f32, f32
  metalx.store %m[%t * 2] = %0#1, %0#0 : memref<64xf32, "device">, f32, f32
}

// CHECK: metalx.source [
// CHECK-NEXT: "first",
// CHECK-NEXT: "second"
// CHECK-NEXT: ]
metalx.source ["first", "second"]
