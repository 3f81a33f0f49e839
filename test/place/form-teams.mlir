// RUN: %metalx-opt --metalx-loops --metalx-fuse --metalx-place --split-input-file %s | FileCheck %s

// Rows are independent, so each has a team.
// CHECK: metalx.team of 256 instances [1000]
// CHECK-NEXT: metalx.reduce tensor<1000xf32> over [4096] commutative attributes {axes = array<i64: 0>
// CHECK-NOT: metalx.team
// CHECK: metalx.map tensor<1000x4096xf32> attributes {axes = array<i64: 0>
func.func @main(%x: tensor<1000x4096xf32>) -> tensor<1000x4096xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<1000x4096xf32>, tensor<f32>) -> tensor<1000xf32>
  %each = stablehlo.broadcast_in_dim %sum, dims = [0] : (tensor<1000xf32>) -> tensor<1000x4096xf32>
  %y = stablehlo.divide %x, %each : tensor<1000x4096xf32>
  return %y : tensor<1000x4096xf32>
}

// -----

// Here each element needs another row's sum.
// CHECK: metalx.team instances [] -> tensor<4096xf32>
// CHECK: metalx.team instances [] -> tensor<4096x4096xf32> attributes {apart = "one kernel
func.func @main(%x: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<4096x4096xf32>, tensor<f32>) -> tensor<4096xf32>
  %back = stablehlo.reverse %sum, dims = [0] : tensor<4096xf32>
  %each = stablehlo.broadcast_in_dim %back, dims = [0] : (tensor<4096xf32>) -> tensor<4096x4096xf32>
  %y = stablehlo.divide %x, %each : tensor<4096x4096xf32>
  return %y : tensor<4096x4096xf32>
}

// -----

// A long sum is split. Where a dispatch costs much, each threadgroup of its consumer adds up the partial sums.
// CHECK: metalx.reduce tensor<{{[0-9]+}}xf32> over
// CHECK: metalx.team instances [] -> tensor<262144xf32>
// CHECK-NEXT: metalx.reduce tensor<f32> over {{.*}} attributes {prologue}
// CHECK-NOT: metalx.team
// CHECK: return
module attributes {metalx.target = #metalx.target<"h100", {}>} {
  func.func @main(%x: tensor<262144xf32>) -> tensor<262144xf32> {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<262144xf32>, tensor<f32>) -> tensor<f32>
    %each = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<262144xf32>
    %y = stablehlo.divide %x, %each : tensor<262144xf32>
    return %y : tensor<262144xf32>
  }
}

// -----

// Small independent ops share a dispatch.
// CHECK: metalx.team instances [] -> tensor<5xf32>
// CHECK: metalx.team instances [] beside -> tensor<7xf32>
func.func @main(%x: tensor<5xf32>, %y: tensor<7xf32>) -> (tensor<5xf32>, tensor<7xf32>) {
  %0 = stablehlo.sqrt %x : tensor<5xf32>
  %1 = stablehlo.sqrt %y : tensor<7xf32>
  return %0, %1 : tensor<5xf32>, tensor<7xf32>
}

// -----

// An update from a slice of a product follows the product.
// CHECK: metalx.team instances []
// CHECK-NEXT: metalx.contract
// CHECK-NOT: metalx.team
// CHECK: metalx.scatter {{.*}} attributes {start = 1024 : i64}
func.func @main(%cache: tensor<9000xf32> {tf.aliasing_output = 0 : i32}, %x: tensor<512xf32>, %w: tensor<512x2048xf32>, %i: tensor<i32>) -> (tensor<9000xf32>, tensor<2048xf32>) {
  %p = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<512xf32>, tensor<512x2048xf32>) -> tensor<2048xf32>
  %u = stablehlo.slice %p [1024:1536] : (tensor<2048xf32>) -> tensor<512xf32>
  %r = stablehlo.dynamic_update_slice %cache, %u, %i : (tensor<9000xf32>, tensor<512xf32>, tensor<i32>) -> tensor<9000xf32>
  return %r, %p : tensor<9000xf32>, tensor<2048xf32>
}

// -----

// Not if the product reads what the update overwrites.
// CHECK: metalx.contract
// CHECK: metalx.team
// CHECK: metalx.scatter
// CHECK-NOT: start
func.func @main(%cache: tensor<9000xf32> {tf.aliasing_output = 0 : i32}, %w: tensor<512x2048xf32>, %i: tensor<i32>) -> (tensor<9000xf32>, tensor<2048xf32>) {
  %x = stablehlo.slice %cache [0:512] : (tensor<9000xf32>) -> tensor<512xf32>
  %p = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0] : (tensor<512xf32>, tensor<512x2048xf32>) -> tensor<2048xf32>
  %u = stablehlo.slice %p [1024:1536] : (tensor<2048xf32>) -> tensor<512xf32>
  %r = stablehlo.dynamic_update_slice %cache, %u, %i : (tensor<9000xf32>, tensor<512xf32>, tensor<i32>) -> tensor<9000xf32>
  return %r, %p : tensor<9000xf32>, tensor<2048xf32>
}
