// RUN: %metalx-opt --metalx-select-elements="target=m1" --split-input-file %s | FileCheck %s

// The index is odd, so it chooses between two of the four elements.
// CHECK-LABEL: @small
// CHECK-COUNT-4: metalx.store %[[ROW:.*]][{{[0-3]}}]
// CHECK: metalx.load %[[ROW]][1]
// CHECK: metalx.load %[[ROW]][3]
// CHECK-NEXT: arith.select
// CHECK-NEXT: metalx.store %arg0
metalx.kernel @small threads 2 attributes {micros = 1, origin = [], traffic = 0} (%out: memref<2xf32, "device">) {
  %t = metalx.thread of 2
  %row = metalx.private : memref<4xf32, "thread">
  %v = metalx.load %row[%t * 2 + 1] : memref<4xf32, "thread"> -> f32
  metalx.store %out[%t] = %v : memref<2xf32, "device">, f32
}

// -----

// So many selects would cost more than the stack.
// CHECK-LABEL: @large
// CHECK-NOT: arith.select
metalx.kernel @large threads 64 attributes {micros = 1, origin = [], traffic = 0} (%out: memref<64xf32, "device">) {
  %t = metalx.thread of 64
  %row = metalx.private : memref<64xf32, "thread">
  %v = metalx.load %row[%t] : memref<64xf32, "thread"> -> f32
  metalx.store %out[%t] = %v : memref<64xf32, "device">, f32
}
