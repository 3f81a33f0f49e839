// RUN: %metalx-opt %s --metalx-trim-memory | FileCheck %s

// Nothing loads from the second half of the threadgroup memory, so it goes with its store. The first half stays.
// CHECK: memref<256xi8, "threadgroup">
// CHECK: metalx.view {{.*}} at 0
// CHECK-NOT: metalx.view
// CHECK: metalx.store {{.*}} "threadgroup"
// CHECK-NEXT: metalx.barrier
!half = memref<64xf32, "threadgroup">
metalx.kernel @k threads 64 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<64xf32, "device">, %all: memref<512xi8, "threadgroup">) {
  %t = metalx.thread of 64
  %read = metalx.view %all at 0 : memref<512xi8, "threadgroup"> to !half
  %unread = metalx.view %all at 256 : memref<512xi8, "threadgroup"> to !half
  %a = metalx.load %x[%t] : memref<64xf32, "device"> -> f32
  metalx.store %read[%t] = %a : !half, f32
  metalx.store %unread[%t] = %a : !half, f32
  metalx.barrier threadgroup
  %b = metalx.load %read[-%t + 63] : !half -> f32
  metalx.store %x[%t] = %b : memref<64xf32, "device">, f32
}
