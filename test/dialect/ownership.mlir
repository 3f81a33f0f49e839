// Upstream's passes may merge equal values, but not memory that is handed over, nor ops that have been scheduled.

// RUN: %metalx-opt --cse --canonicalize %s | FileCheck %s

// CHECK-LABEL: @values
// CHECK: %[[ONE:.*]] = metalx.map
// CHECK-NOT: metalx.map
// CHECK: return %[[ONE]], %[[ONE]]
func.func @values(%x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = metalx.map tensor<4xf32> (%i) { metalx.yield %x : f32 }
  %1 = metalx.map tensor<4xf32> (%i) { metalx.yield %x : f32 }
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// The third is unused, and goes.
// CHECK-LABEL: @owned
// CHECK-COUNT-2: metalx.map
// CHECK-NOT: metalx.map
func.func @owned(%x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = metalx.map tensor<4xf32> attributes {owned} (%i) { metalx.yield %x : f32 }
  %1 = metalx.map tensor<4xf32> attributes {owned} (%i) { metalx.yield %x : f32 }
  %2 = metalx.map tensor<4xf32> attributes {owned} (%i) { metalx.yield %x : f32 }
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @scheduled
// CHECK-COUNT-3: metalx.map
func.func @scheduled(%x: f32) -> (tensor<4xf32>, tensor<4xf32>) {
  %r:2 = metalx.team instances [] -> tensor<4xf32>, tensor<4xf32> attributes {threads = 32} {
    %leader = metalx.map tensor<4xf32> (%i) { metalx.yield %x : f32 }
    %0 = metalx.map tensor<4xf32> (%i) { metalx.yield %x : f32 }
    %1 = metalx.map tensor<4xf32> (%i) { metalx.yield %x : f32 }
    metalx.yield %0, %1 : tensor<4xf32>, tensor<4xf32>
  }
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}

// Upstream would turn this into a `select` of tensors, if it were an `scf.if`.
// CHECK-LABEL: @control
// CHECK: metalx.while carrying %arg1 : tensor<f32> (%[[TESTED:.*]]: tensor<f32>) {
// CHECK-NEXT: metalx.condition %arg0
// CHECK-NEXT: } do (%[[CARRIED:.*]]: tensor<f32>) {
// CHECK-NEXT: metalx.if %arg0 -> tensor<f32> {
// CHECK-NEXT: metalx.carry %[[CARRIED]]
func.func @control(%flag: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %0 = metalx.while carrying %x : tensor<f32> (%y: tensor<f32>) {
    metalx.condition %flag
  } do (%y: tensor<f32>) {
    %1 = metalx.if %flag -> tensor<f32> { metalx.carry %y : tensor<f32> } else { metalx.carry %x : tensor<f32> }
    metalx.carry %1 : tensor<f32>
  }
  return %0 : tensor<f32>
}
