// RUN: %metalx-opt --metalx-hoist-loads %s | FileCheck %s

// The input is loaded before the barrier. What the kernel writes, and what lies at a loaded position, are not.
// CHECK-LABEL: @few_threads
// CHECK: metalx.load %arg0[%{{.*}}]
// CHECK-NEXT: metalx.load %arg0[%{{.*}} + 64]
// CHECK-NEXT: metalx.store
// CHECK-NEXT: metalx.barrier
// CHECK-NEXT: metalx.load %arg1
// CHECK-NEXT: metalx.clamp
// CHECK-NEXT: metalx.load %arg0
metalx.kernel @few_threads threads 64 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<128xi32, "device">, %y: memref<64xi32, "device">) {
  %t = metalx.thread of 64
  %a = metalx.load %x[%t] : memref<128xi32, "device"> -> i32
  metalx.store %y[%t] = %a : memref<64xi32, "device">, i32
  metalx.barrier device
  %b = metalx.load %x[%t + 64] : memref<128xi32, "device"> -> i32
  %c = metalx.load %y[0] : memref<64xi32, "device"> -> i32
  %at = metalx.clamp %a from 0 to 127 : i32
  %d = metalx.load %x[%at] : memref<128xi32, "device"> -> i32
}

// CHECK-LABEL: @many_threads
// CHECK: metalx.barrier
// CHECK-NEXT: metalx.load
metalx.kernel @many_threads threads 64 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<9000xi32, "device">) {
  %g = metalx.group of 9000
  metalx.barrier threadgroup
  %a = metalx.load %x[%g] : memref<9000xi32, "device"> -> i32
}
