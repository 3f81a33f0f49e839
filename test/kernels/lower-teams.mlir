// DEFINE: %{before} = --metalx-loops --metalx-fuse --metalx-place --metalx-plan
// RUN: %metalx-opt %s --split-input-file %{before} --metalx-lower-teams | FileCheck %s

// A team becomes a kernel that loads and stores, and a dispatch on the host.
// CHECK: metalx.kernel @k0
// CHECK: metalx.load
// CHECK: math.sqrt
// CHECK: metalx.store
// CHECK: func.func @main
// CHECK-NOT: metalx.team
// CHECK: metalx.dispatch @k0 groups 1(%arg0,
func.func @main(%x: tensor<32xf32>) -> tensor<32xf32> {
  %y = stablehlo.sqrt %x : tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

// A program that only hands back a donated argument has no team, and gets no kernel.
// CHECK-NOT: {{metalx.kernel|metalx.dispatch}}
// CHECK: return %arg0
func.func @main(%x: tensor<32xf32> {tf.aliasing_output = 0 : i32}) -> tensor<32xf32> {
  return %x : tensor<32xf32>
}
