// RUN: %metalx-opt --split-input-file --metalx-select-updates %s | FileCheck %s

// CHECK-NOT: metalx.scatter
// CHECK: arith.select
// CHECK-NEXT: arith.negf
!all = tensor<4096x32000xf32>
func.func @main(%labels: tensor<4096xi32>, %x: tensor<4096xf32>) -> !all {
  %zeros = metalx.map !all (%i, %j) {
    %zero = arith.constant 0.0 : f32
    metalx.yield %zero : f32
  }
  %picked = metalx.scatter %zeros : !all over [4096] colliding [] (%i) {
    %true = arith.constant true
    %label = metalx.read %labels[%i] : tensor<4096xi32>
    %at = metalx.clamp %label from 0 to 4095 : i32
    %value = metalx.read %x[%i] : tensor<4096xf32>
    metalx.yield %true, %i, %at, %value : i1, index, index, f32
  } combine (%old: f32, %new: f32) {
    %sum = arith.addf %old, %new : f32
    metalx.yield %sum : f32
  }
  %result = metalx.map !all (%i, %j) {
    %value = metalx.read %picked[%i, %j] : !all
    %negated = arith.negf %value : f32
    metalx.yield %negated : f32
  }
  return %result : !all
}

// -----

// Any update may reach any row.
// CHECK: metalx.scatter
!all = tensor<4096x32000xf32>
func.func @main(%labels: tensor<4096xi32>, %x: tensor<4096xf32>) -> !all {
  %zeros = metalx.map !all (%i, %j) {
    %zero = arith.constant 0.0 : f32
    metalx.yield %zero : f32
  }
  %picked = metalx.scatter %zeros : !all over [4096] colliding [0] (%i) {
    %true = arith.constant true
    %label = metalx.read %labels[%i] : tensor<4096xi32>
    %at = metalx.clamp %label from 0 to 4095 : i32
    %value = metalx.read %x[%i] : tensor<4096xf32>
    metalx.yield %true, %at, %at, %value : i1, index, index, f32
  } combine (%old: f32, %new: f32) {
    %sum = arith.addf %old, %new : f32
    metalx.yield %sum : f32
  }
  %result = metalx.map !all (%i, %j) {
    %value = metalx.read %picked[%i, %j] : !all
    %negated = arith.negf %value : f32
    metalx.yield %negated : f32
  }
  return %result : !all
}
