// RUN: %metalx-opt %s --split-input-file --metalx-fuse-producers | FileCheck %s

// Upstream's passes may leave forms in a body that ours never write. They are inlined like any others.

// CHECK-LABEL: func.func @main
// CHECK: metalx.map
// CHECK: %[[LOW:.*]], %[[HIGH:.*]] = arith.mului_extended
// CHECK: %[[SUM:.*]] = scf.for {{.*}} iter_args(%{{.*}} = %[[LOW]])
// CHECK: arith.addi %{{.*}}, %[[HIGH]]
// CHECK: %[[LAST:.*]]:2 = scf.while (%{{.*}} = %[[SUM]]) : (i32) -> (i32, i32)
// CHECK: arith.xori %[[LAST]]#0, %[[LAST]]#1
// CHECK-NOT: metalx.map
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c6 = arith.constant 6 : index
  %one = arith.constant 1 : i32
  %a = metalx.map tensor<8xi32> (%i) {
    %v = metalx.read %x[%i] : tensor<8xi32>
    %low, %high = arith.mului_extended %v, %v : i32
    %sum = scf.for %k = %c0 to %c6 step %c2 iter_args(%s = %low) -> i32 {
      %next = arith.addi %s, %high : i32
      scf.yield %next : i32
    }
    %last:2 = scf.while (%s = %sum) : (i32) -> (i32, i32) {
      %half = arith.shrui %s, %one : i32
      %goes_on = arith.cmpi ugt, %half, %one : i32
      scf.condition(%goes_on) %half, %s : i32, i32
    } do {
    ^bb0(%half: i32, %whole: i32):
      scf.yield %half : i32
    }
    %both = arith.xori %last#0, %last#1 : i32
    metalx.yield %both : i32
  }
  %b = metalx.map tensor<8xi32> (%i) {
    %v = metalx.read %a[%i] : tensor<8xi32>
    %w = arith.addi %v, %one : i32
    metalx.yield %w : i32
  }
  return %b : tensor<8xi32>
}

// -----

// Constants of other kinds, from outside the op, are made again inside it.
// CHECK-LABEL: func.func @main
// CHECK-NOT: ub.poison
// CHECK-NOT: complex.constant
// CHECK: metalx.map
// CHECK: complex.create
func.func @main(%x: tensor<8xcomplex<f32>>) -> (tensor<8xcomplex<f32>>, tensor<8xf32>) {
  %unit = complex.constant [0.0 : f32, 1.0 : f32] : complex<f32>
  %any = ub.poison : f32
  %a, %b = metalx.map tensor<8xcomplex<f32>>, tensor<8xf32> (%i) {
    %v = metalx.read %x[%i] : tensor<8xcomplex<f32>>
    %w = complex.mul %v, %unit : complex<f32>
    metalx.yield %w, %any : complex<f32>, f32
  }
  return %a, %b : tensor<8xcomplex<f32>>, tensor<8xf32>
}
