// RUN: %metalx-opt --metalx-widen-accesses %s | FileCheck %s

// CHECK-LABEL: @aligned
// CHECK: %[[V:.*]]:2 = metalx.load
// CHECK-NEXT: metalx.store {{.*}} = %[[V]]#1, %[[V]]#0
metalx.kernel @aligned threads 32 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<99xf32, "device">) {
  %t = metalx.thread of 32
  %a = metalx.load %x[%t * 2] : memref<99xf32, "device"> -> f32
  %b = metalx.load %x[%t * 2 + 1] : memref<99xf32, "device"> -> f32
  metalx.store %x[%t * 2] = %b : memref<99xf32, "device">, f32
  metalx.store %x[%t * 2 + 1] = %a : memref<99xf32, "device">, f32
}

// CHECK-LABEL: @unaligned_or_across_a_store
// CHECK-NOT: f32, f32
metalx.kernel @unaligned_or_across_a_store threads 32 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<99xf32, "device">) {
  %t = metalx.thread of 32
  %a = metalx.load %x[%t * 3] : memref<99xf32, "device"> -> f32
  %b = metalx.load %x[%t * 3 + 1] : memref<99xf32, "device"> -> f32
  %c = metalx.load %x[%t * 2] : memref<99xf32, "device"> -> f32
  metalx.store %x[%t] = %a : memref<99xf32, "device">, f32
  %d = metalx.load %x[%t * 2 + 1] : memref<99xf32, "device"> -> f32
}
