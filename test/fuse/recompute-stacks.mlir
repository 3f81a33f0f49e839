// RUN: %metalx-opt --split-input-file --metalx-recompute-stacks %s | FileCheck %s

// These scores need nothing from the first loop, which is then dead.
// CHECK: metalx.for 4 carrying %{{.*}} : tensor<4096xf32> (%[[TRIP:.*]], %
// CHECK-NEXT: metalx.contract tensor<4096x4096xf32> over [64]
// CHECK-NEXT: metalx.read %arg0[-%[[TRIP]] + 3,
// CHECK-NOT: metalx.scatter
!stack = tensor<4x4096x4096xf32>
!sums = tensor<4096xf32>
func.func @main(%x: tensor<4x4096x64xf32>, %empty: !stack, %start: !sums) -> !sums {
  %stack = metalx.for 4 carrying %empty : !stack (%trip, %so_far: !stack) {
    %scores = metalx.contract tensor<4096x4096xf32> over [64] rows [0] columns [1] (%i, %j, %c) {
      %query = metalx.read %x[%trip, %i, %c] : tensor<4x4096x64xf32>
      %key = metalx.read %x[%trip, %j, %c] : tensor<4x4096x64xf32>
      metalx.yield %query, %key : f32, f32
    }
    %next = metalx.scatter %so_far : !stack over [1, 4096, 4096] colliding [] (%row, %i, %j) {
      %true = arith.constant true
      %score = metalx.read %scores[%i, %j] : tensor<4096x4096xf32>
      metalx.yield %true, %trip, %i, %j, %score : i1, index, index, index, f32
    } combine (%old: f32, %new: f32) {
      metalx.yield %new : f32
    }
    metalx.carry %next : !stack
  }
  %sums = metalx.for 4 carrying %start : !sums (%trip, %so_far: !sums) {
    %next = metalx.contract !sums over [4096] rows [0] columns [] (%i, %j) {
      %score = metalx.read %stack[3 - %trip, %i, %j] : !stack
      %value = metalx.read %so_far[%j] : !sums
      metalx.yield %score, %value : f32, f32
    }
    metalx.carry %next : !sums
  }
  return %sums : !sums
}

// -----

// A deep product costs more than storing it does.
// CHECK: metalx.contract tensor<4096x4096xf32> over [1024]
// CHECK: metalx.scatter
!stack = tensor<4x4096x4096xf32>
!sums = tensor<4096xf32>
func.func @main(%x: tensor<4x4096x1024xf32>, %empty: !stack, %start: !sums) -> !sums {
  %stack = metalx.for 4 carrying %empty : !stack (%trip, %so_far: !stack) {
    %scores = metalx.contract tensor<4096x4096xf32> over [1024] rows [0] columns [1] (%i, %j, %c) {
      %query = metalx.read %x[%trip, %i, %c] : tensor<4x4096x1024xf32>
      %key = metalx.read %x[%trip, %j, %c] : tensor<4x4096x1024xf32>
      metalx.yield %query, %key : f32, f32
    }
    %next = metalx.scatter %so_far : !stack over [1, 4096, 4096] colliding [] (%row, %i, %j) {
      %true = arith.constant true
      %score = metalx.read %scores[%i, %j] : tensor<4096x4096xf32>
      metalx.yield %true, %trip, %i, %j, %score : i1, index, index, index, f32
    } combine (%old: f32, %new: f32) {
      metalx.yield %new : f32
    }
    metalx.carry %next : !stack
  }
  %sums = metalx.for 4 carrying %start : !sums (%trip, %so_far: !sums) {
    %next = metalx.contract !sums over [4096] rows [0] columns [] (%i, %j) {
      %score = metalx.read %stack[3 - %trip, %i, %j] : !stack
      %value = metalx.read %so_far[%j] : !sums
      metalx.yield %score, %value : f32, f32
    }
    metalx.carry %next : !sums
  }
  return %sums : !sums
}
