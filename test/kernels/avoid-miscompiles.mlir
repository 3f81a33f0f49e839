// RUN: %metalx-opt --metalx-avoid-miscompiles="target=m1" --metalx-emit-msl --split-input-file %s | FileCheck %s
// RUN: %metalx-opt --metalx-avoid-miscompiles="target=h100" --split-input-file %s | FileCheck %s --check-prefix=OFF

// An array of bytes is reached through one offset. An array of words keeps its own.
// CHECK-LABEL: kernel void bytes
// CHECK: threadgroup uchar* m0 = (threadgroup uchar*)(group_memory);
// CHECK: threadgroup uint* m1 = (threadgroup uint*)(group_memory + 64);
// CHECK: m0[local_id + 32u] =
// OFF-LABEL: @bytes
// OFF: metalx.view %arg0 at 32
metalx.kernel @bytes threads 32 attributes {micros = 1, origin = [], traffic = 0} (%all: memref<192xi8, "threadgroup">) {
  %t = metalx.thread of 32
  %flags = metalx.view %all at 32 : memref<192xi8, "threadgroup"> to memref<32xi1, "threadgroup">
  %words = metalx.view %all at 64 : memref<192xi8, "threadgroup"> to memref<32xi32, "threadgroup">
  %true = arith.constant true
  metalx.store %flags[%t] = %true : memref<32xi1, "threadgroup">, i1
}

// -----

// No plain variable holds the counter, nor an index that is clamped from it. One that is clamped from data is plain.
// CHECK-LABEL: kernel void counter
// CHECK:      for (uint i0 = 0u; i0 < 2u; i0 += 1u) {
// CHECK-NEXT: volatile uint v1 = i0;
// CHECK-NEXT: uint v2 = uint(v1) + uint(v1);
// CHECK-NEXT: volatile uint v3 = uint(min(max(int(v2), 0), 1));
// CHECK-NEXT: uint v4 = b0[v1 + v3];
// CHECK-NEXT: {{  }}uint v5 = uint(min
metalx.kernel @counter threads 1 attributes {micros = 1, origin = [], traffic = 0} (%x: memref<4xi32, "device">) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  scf.for %t = %c0 to %c2 step %c1 {
    %i = arith.index_cast %t : index to i32
    %twice = arith.addi %i, %i : i32
    %row = metalx.clamp %twice from 0 to 1 : i32
    %v = metalx.load %x[%t + %row] : memref<4xi32, "device"> -> i32
    %at = metalx.clamp %v from 0 to 3 : i32
    metalx.store %x[%at] = %v : memref<4xi32, "device">, i32
  } {metalx.volatile}
}

// -----

// The first sum runs through both loops. The second starts anew in each trip of the outer one.
// CHECK-LABEL: kernel void sums
// CHECK: as_type<float>(uint(((volatile const device uint*)b0)[
// CHECK-NOT: volatile
// OFF-LABEL: @sums
// OFF-NOT: volatile
!floats = memref<64xf32, "device">
metalx.kernel @sums threads 1 attributes {micros = 1, origin = [], traffic = 0} (%x: !floats, %y: !floats, %out: !floats) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %zero = arith.constant 0.0 : f32
  %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%outer = %zero) -> f32 {
    %sums:2 = scf.for %j = %c0 to %c16 step %c1 iter_args(%through = %outer, %own = %zero) -> (f32, f32) {
      %a = metalx.load %x[%i * 16 + %j] : !floats -> f32
      %b = metalx.load %y[%i * 16 + %j] : !floats -> f32
      %next_through = arith.addf %through, %a : f32
      %next_own = arith.addf %own, %b : f32
      scf.yield %next_through, %next_own : f32, f32
    }
    metalx.store %out[%i] = %sums#1 : !floats, f32
    scf.yield %sums#0 : f32
  }
  metalx.store %out[4] = %total : !floats, f32
}
