// Kernels and a host function that use each GPU op and each step, printed, exported and run.
// RUN: %metalx-opt --metalx-legalize-scalars --metalx-emit-msl %s -o %t.mlir
// RUN: %metalx run %t.mlir | FileCheck %s

!words = memref<4xi32, "device">
!bytes = memref<4xi8, "device">
!halves = memref<2xf16, "device">
!longs = memref<2xi64, "device">
!pairs = memref<2xcomplex<f32>, "device">
!flags = memref<4xi1, "device">
!counter = memref<1xi32, "constant">
!shared = memref<64xi32, "threadgroup">

metalx.kernel @clear threads 1 attributes {origin = [], traffic = 0, micros = 0} (%w: !words, %b: !bytes, %h: !halves) {
  %0 = arith.constant 0 : i32
  %byte = arith.constant 0 : i8
  %half = arith.constant 0.5 : f16
  metalx.store %w[0] = %0, %0, %0, %0 : !words, i32, i32, i32, i32
  metalx.store %b[0] = %byte, %byte, %byte, %byte : !bytes, i8, i8, i8, i8
  metalx.store %h[0] = %half, %half : !halves, f16, f16
}

// Each thread takes the number of the one opposite, less 10.
metalx.kernel @atomics threads 64 attributes {origin = [], traffic = 0, micros = 0}
    (%w: !words, %b: !bytes, %h: !halves, %raw: memref<272xi8, "threadgroup">) {
  %t = metalx.thread of 64
  %shared = metalx.view %raw at 16 : memref<272xi8, "threadgroup"> to !shared
  %i = metalx.index [%t - 10]
  %own = arith.index_cast %i : index to i32
  metalx.store %shared[%t] = %own : !shared, i32
  metalx.barrier threadgroup
  %x = metalx.load %shared[63 - %t] : !shared -> i32
  metalx.atomic "add" %w[0], %x : !words, i32
  metalx.atomic "smin" %w[1], %x : !words, i32
  %inside = metalx.within [%t - 10, 40 - %t] of [50, 64]
  scf.if %inside {
    %one = arith.constant 1 : i32
    %c = metalx.clamp %x from 2 to 3 : i32
    metalx.atomic "add" %w[%c], %one : !words, i32
  }
  metalx.atomic_update %b[(7 - %t) mod 3] : !bytes (%old: i8) {
    %one = arith.constant -1 : i8
    %new = arith.addi %old, %one : i8
    metalx.yield %new : i8
  }
  metalx.atomic_update %h[1] : !halves (%old: f16) {
    %one = arith.constant 1.0 : f16
    %new = arith.addf %old, %one : f16
    metalx.yield %new : f16
  }
}

// Loops whose values change places: Fibonacci's numbers, and Euclid's algorithm.
metalx.kernel @loops threads 32 attributes {origin = [], traffic = 0, micros = 0} (%out: !longs, %z: !pairs) {
  %t = metalx.thread of 32
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %from = arith.constant -10 : index
  %to = arith.constant 50 : index
  %step = arith.constant 1 : index
  %f:2 = scf.for %i = %from to %to step %step iter_args(%next = %one, %now = %zero) -> (i64, i64) {
    %sum = arith.addi %next, %now : i64
    scf.yield %sum, %next : i64, i64
  } {metalx.volatile}
  %lane = arith.index_cast %t : index to i64
  %g:2 = scf.while (%b = %lane, %a = %f#1) : (i64, i64) -> (i64, i64) {
    %more = arith.cmpi ne, %b, %zero : i64
    scf.condition(%more) %b, %a : i64, i64
  } do {
  ^bb0(%b: i64, %a: i64):
    %rest = arith.remsi %a, %b : i64
    scf.yield %rest, %b : i64, i64
  }
  %28 = arith.constant 28 : i32
  %other = metalx.shuffle "xor" %g#1, %28 : i64
  %first = metalx.within [%t] of [1]
  scf.if %first {
    metalx.store %out[0] = %g#1, %other : !longs, i64, i64
    %cell = metalx.private : memref<1xcomplex<f32>, "thread">
    %c = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
    metalx.store %cell[0] = %c : memref<1xcomplex<f32>, "thread">, complex<f32>
    %d = metalx.load %cell[0] : memref<1xcomplex<f32>, "thread"> -> complex<f32>
    %square = complex.mul %c, %d : complex<f32>
    metalx.store %z[0] = %c, %square : !pairs, complex<f32>, complex<f32>
  }
}

// Adds a loop's count to each word, and says whether the first is still below 100.
metalx.kernel @step threads 1 attributes {origin = [], traffic = 0, micros = 0}
    (%in: !words, %out: !words, %flags: !flags, %count: !counter) {
  %g = metalx.group of 4
  %n = metalx.load %count[0] : !counter -> i32
  %x = metalx.load %in[%g] : !words -> i32
  %y = arith.addi %x, %n : i32
  metalx.store %out[%g] = %y : !words, i32
  %limit = arith.constant 100 : i32
  %below = arith.cmpi slt, %y, %limit : i32
  metalx.store %flags[%g] = %below : !flags, i1
}

// CHECK: 1376, -10, 0, 31
// CHECK: -21, -22, -21, 0
// CHECK: 0.5, 64.5
// CHECK: 1548008755920, 4
// CHECK: 1{{.*}}-2{{.*}}-3{{.*}}-4
// CHECK: 101, 102, 103, 104
func.func @main() -> (!words, !bytes, !halves, !longs, !pairs, !words) attributes {
    metalx.signature = () -> (tensor<4xi32>, tensor<4xi8>, tensor<2xf16>, tensor<2xi64>, tensor<2xcomplex<f32>>, tensor<4xi32>)} {
  %w = metalx.alloc : !words
  %b = metalx.alloc : !bytes
  %h = metalx.alloc : !halves
  %l = metalx.alloc : !longs
  %z = metalx.alloc : !pairs
  metalx.dispatch @clear groups 1 (%w, %b, %h) : (!words, !bytes, !halves)
  metalx.dispatch @atomics groups 1 (%w, %b, %h) : (!words, !bytes, !halves)
  metalx.dispatch @loops groups 1 (%l, %z) : (!longs, !pairs)

  %start = metalx.data dense<[1, 2, 3, 4]> : tensor<4xi32> as !words
  %state = metalx.alloc : !words
  %spare = metalx.alloc : !words
  %scratch = metalx.alloc : memref<512xi8, "device">
  %flags = metalx.view %scratch at 256 : memref<512xi8, "device"> to !flags
  %flag = metalx.view %scratch at 256 : memref<512xi8, "device"> to memref<1xi1, "device">
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %5 = arith.constant 5 : index
  scf.for %i = %0 to %1 step %1 {
    metalx.dispatch @step groups 4 (%start, %state, %flags) words (%i) : (!words, !words, !flags)
  }
  scf.while : () -> () {
    %more = metalx.flag %flag : memref<1xi1, "device">
    scf.condition(%more)
  } do {
    scf.for %i = %0 to %5 step %1 {
      metalx.dispatch @step groups 4 (%state, %spare, %flags) words (%i) : (!words, !words, !flags)
      metalx.swap %state, %spare : !words
    }
    scf.yield
  }
  return %w, %b, %h, %l, %z, %state : !words, !bytes, !halves, !longs, !pairs, !words
}
