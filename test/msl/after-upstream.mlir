// Upstream's passes may run at any point, and what they leave is still printed and exported.
// RUN: %metalx-opt --metalx-legalize-scalars --canonicalize %s -o %t.folded.mlir
// RUN: FileCheck %s --check-prefix=FOLDED < %t.folded.mlir
// RUN: %metalx-opt --metalx-emit-msl %t.folded.mlir -o %t.mlir
// RUN: %metalx run %t.mlir | FileCheck %s

// Two conversions become one that MSL lacks, and a loop of one trip becomes its body.
// FOLDED: arith.sitofp %{{.*}} : i32 to f16
// FOLDED-NOT: scf.for
!half = memref<1xf16, "device">
metalx.kernel @k threads 1 attributes {origin = [], traffic = 0, micros = 0} (%out: !half, %words: memref<1xi32, "constant">) {
  %trip = metalx.load %words[0] : memref<1xi32, "constant"> -> i32
  %seven = arith.constant 7 : i32
  %x = arith.addi %trip, %seven : i32
  %y = arith.sitofp %x : i32 to f16
  metalx.store %out[0] = %y : !half, f16
}

// CHECK: {{[^0-9]}}7{{([.]0*)?[^0-9]*$}}
func.func @main() -> !half attributes {metalx.signature = () -> tensor<1xf16>} {
  %out = metalx.alloc : !half
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %trip = %c0 to %c1 step %c1 {
    metalx.dispatch @k groups 1(%out) words(%trip) : (!half)
  }
  return %out : !half
}
