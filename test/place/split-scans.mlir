// RUN: sed s/SIZE/65536/g %s | %metalx-opt --metalx-split-scans | FileCheck %s --check-prefix=LONG
// RUN: sed s/SIZE/8192/g %s | %metalx-opt --metalx-split-scans | FileCheck %s --check-prefix=SHORT

// LONG: metalx.reduce tensor<16xi32> over [4096]
// LONG: metalx.scan tensor<16xi32> along 0
// LONG: metalx.scan tensor<16x4096xi32> along 1
// SHORT-NOT: metalx.reduce
// SHORT: metalx.scan tensor<8192xi32>
func.func @main(%x: tensor<SIZExi32>) -> tensor<SIZExi32> {
  %y = metalx.scan tensor<SIZExi32> along 0 (%i) {
    %v = metalx.read %x[%i] : tensor<SIZExi32>
    metalx.yield %v : i32
  } init () {
    %zero = arith.constant 0 : i32
    metalx.yield %zero : i32
  } combine (%a: i32, %b: i32) {
    %sum = arith.addi %a, %b : i32
    metalx.yield %sum : i32
  }
  return %y : tensor<SIZExi32>
}
