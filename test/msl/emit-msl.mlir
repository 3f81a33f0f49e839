// RUN: %metalx-opt --metalx-emit-msl="target=m1" --split-input-file --verify-diagnostics %s | FileCheck %s

!floats = memref<1024xf32, "device">

// CHECK:      #include <metal_stdlib>
// CHECK-NEXT: using namespace metal;
// CHECK-NEXT: #pragma METAL fp contract(off)
// CHECK-NOT:  mx_
// CHECK:      // first_kernel void injected() {} /"
// CHECK-NEXT: max_total_threads_per_threadgroup(64)
// CHECK-NEXT: kernel void signature(
// CHECK-NEXT:   const device float* b0 {{\[\[}}buffer(0)]],
// CHECK-NEXT:   device float* b1 {{\[\[}}buffer(1)]],
// CHECK-NEXT:   constant uint* words {{\[\[}}buffer(2)]],
// CHECK-NEXT:   threadgroup uchar* group_memory {{\[\[}}threadgroup(0)]],
// CHECK-NEXT:   uint3 group_id {{\[\[}}threadgroup_position_in_grid]],
// CHECK-NEXT:   uint local_id {{\[\[}}thread_index_in_threadgroup]]) {
// CHECK-NEXT:   float4 v0 = *(const device float4*)(b0 + (local_id * 4u + group_id.x * 256u));
// CHECK:        b1[int(((64u - local_id) / 3u - 21u) + 21u)] = v0.w;
metalx.kernel @signature threads 64 attributes {origin = ["first\0Akernel void injected() {} \\"], traffic = 0, micros = 0}
    (%in: !floats, %out: !floats, %words: memref<1xi32, "constant">, %shared: memref<16xi8, "threadgroup">) {
  %t = metalx.thread of 64
  %g = metalx.group of 4
  %x:4 = metalx.load %in[%t * 4 + %g * 256] : !floats -> f32, f32, f32, f32
  metalx.store %out[(4 - %t) floordiv 3 + 20] = %x#3 : !floats, f32
}

// -----

!doubles = memref<8589934592xf64, "device">

// Only what is called is included, after what it calls.
// CHECK-NOT: mx_add_f64
// CHECK:     mx_sign =
// CHECK:     static inline ulong mx_negate_f64(
// CHECK-NOT: mx_add_f64
// CHECK:     kernel void wide(
// CHECK:     b0[ulong(group_id.x) * 4096ul]
metalx.kernel @wide threads 1 wide attributes {origin = [], traffic = 0, micros = 0} (%m: !doubles) {
  %g = metalx.group of 2097152
  %x = metalx.load %m[%g * 4096] : !doubles -> f64
  %y = metalx.call "mx_negate_f64"(%x) : (f64) -> f64
  metalx.store %m[%g] = %y : !doubles, f64
}

// -----

// CHECK: b0[mx_opaque_i32(group_id.x / 65536u) % 3u]
// CHECK: b0[group_id.x / 65536u % 4u]
metalx.kernel @workaround threads 1 attributes {origin = [], traffic = 0, micros = 0} (%m: memref<4xi32, "device">) {
  %g = metalx.group of 1000000
  %x = metalx.load %m[(%g floordiv 65536) mod 3] : memref<4xi32, "device"> -> i32
  metalx.store %m[(%g floordiv 65536) mod 4] = %x : memref<4xi32, "device">, i32
}

// -----

// A position with a negative term is widened as signed. A negative constant alone needs no such care.
// CHECK: b0[int(764u - local_id * 24u)]
// CHECK: b0[local_id - 1u]
metalx.kernel @backwards threads 32 attributes {origin = [], traffic = 0, micros = 0} (%m: memref<768xi32, "device">) {
  %t = metalx.thread of 32
  %x = metalx.load %m[%t * -24 + 764] : memref<768xi32, "device"> -> i32
  metalx.store %m[%t - 1] = %x : memref<768xi32, "device">, i32
}

// -----

metalx.kernel @not_legal threads 1 attributes {origin = [], traffic = 0, micros = 0} (%m: memref<1xf64, "device">) {
  %x = metalx.load %m[0] : memref<1xf64, "device"> -> f64
  // expected-error @below {{on (f64, f64) has no expression in MSL}}
  %y = arith.addf %x, %x : f64
}

// -----

metalx.kernel @unknown threads 1 attributes {origin = [], traffic = 0, micros = 0} () {
  // expected-error @below {{which neither MSL nor the support library has}}
  %y = metalx.call "mx_nothing"() : () -> f32
}

// -----

// expected-error @below {{which is not an identifier in MSL}}
metalx.kernel @"a b" threads 1 attributes {origin = [], traffic = 0, micros = 0} () {
}

// -----

metalx.kernel @unplaced threads 64 attributes {origin = [], traffic = 0, micros = 0} () {
  // expected-error @below {{run --metalx-place-barriers first}}
  metalx.barrier threadgroup device provisional
}

// -----

metalx.kernel @unsized threads 256 attributes {origin = [], traffic = 0, micros = 0} (%m: memref<5000000000xi8, "device">) {
  %g = metalx.group of 19531250
  // expected-error @below {{run --metalx-size-indices first}}
  %x = metalx.load %m[%g * 256] : memref<5000000000xi8, "device"> -> i8
}
