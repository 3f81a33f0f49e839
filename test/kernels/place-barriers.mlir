// RUN: %metalx-opt --metalx-place-barriers %s | FileCheck %s

// Only the barrier before the first load of what was stored stays, and it need not order the input.
// CHECK: metalx.store
// CHECK-NEXT: metalx.load %arg0
// CHECK-NEXT: metalx.barrier threadgroup{{$}}
// CHECK-NEXT: metalx.load
// CHECK-NOT: metalx.barrier
metalx.kernel @k threads 64 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<64xf32, "device">, %all: memref<256xi8, "threadgroup">) {
  %t = metalx.thread of 64
  %shared = metalx.view %all at 0 : memref<256xi8, "threadgroup"> to memref<64xf32, "threadgroup">
  %a = metalx.load %x[%t] : memref<64xf32, "device"> -> f32
  metalx.store %shared[%t] = %a : memref<64xf32, "threadgroup">, f32
  metalx.barrier threadgroup device
  %b = metalx.load %x[0] : memref<64xf32, "device"> -> f32
  metalx.barrier threadgroup device
  %c = metalx.load %shared[-%t + 63] : memref<64xf32, "threadgroup"> -> f32
  metalx.barrier threadgroup device
  %d = metalx.load %shared[0] : memref<64xf32, "threadgroup"> -> f32
  metalx.barrier threadgroup device
}
