// RUN: %metalx-opt %s --split-input-file --metalx-convert-to-loops --metalx-pack-bits | FileCheck %s

// Fifteen elements of 4 bits take 8 bytes, and of 2 bits 4. Booleans stay as they are.
// CHECK: func.func @main(%arg0: tensor<8xi8>, %arg1: tensor<15xi1>) -> (tensor<4xi8>, tensor<15xi1>)
// CHECK: metalx.map tensor<3x5xi4>
// CHECK: arith.shrui
// CHECK: metalx.map tensor<4xi8>
func.func @main(%x: tensor<3x5xi4>, %mask: tensor<15xi1>) -> (tensor<3x5xui2>, tensor<15xi1>) {
  %y = stablehlo.convert %x : (tensor<3x5xi4>) -> tensor<3x5xui2>
  return %y, %mask : tensor<3x5xui2>, tensor<15xi1>
}

// -----

// A small update is made in the packed bytes.
// CHECK: %[[NEW:.*]] = metalx.scatter %arg0 : tensor<50xi8> over [3] colliding [0]
// CHECK: return %[[NEW]]
func.func @main(%cache: tensor<100xi4>, %new: tensor<3xi4>, %at: tensor<i32>) -> tensor<100xi4> {
  %y = stablehlo.dynamic_update_slice %cache, %new, %at : (tensor<100xi4>, tensor<3xi4>, tensor<i32>) -> tensor<100xi4>
  return %y : tensor<100xi4>
}
