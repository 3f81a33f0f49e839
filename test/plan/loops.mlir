// DEFINE: %{plan} = %metalx-opt --metalx-loops --metalx-fuse --metalx-place --metalx-plan
// RUN: sed 's/SIZE/4194304/g; s/AXES/0/' %s | %{plan} | FileCheck %s --check-prefix=SWAP
// RUN: sed 's/SIZE/64/g; s/AXES/0/' %s | %{plan} | FileCheck %s --check-prefix=TEAM
// RUN: sed 's/SIZE/4194304/g; s/AXES//' %s | %{plan} | FileCheck %s --check-prefix=SAME

// A step that reads other elements than it writes needs two buffers, which the host exchanges.
// SWAP: scf.for
// SWAP: metalx.swap

// A team keeps them in threadgroup memory, and only the result goes to the device.
// TEAM: metalx.alloc : memref<512xi8, "threadgroup">
// TEAM: metalx.for
// TEAM-NOT: "device"
// TEAM: metalx.map
// TEAM: metalx.keep {{.*}} "threadgroup"

// A step that reads only its own element works in the donated argument.
// SAME-NOT: metalx.alloc
// SAME-NOT: metalx.swap
// SAME: return %arg0
func.func @main(%x: tensor<SIZExf32> {tf.aliasing_output = 0 : i32}) -> tensor<SIZExf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %steps = stablehlo.constant dense<10> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<SIZExf32>
  cond {
    %more = stablehlo.compare LT, %i, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %other = stablehlo.reverse %y, dims = [AXES] : tensor<SIZExf32>
    %product = stablehlo.multiply %y, %other : tensor<SIZExf32>
    stablehlo.return %next, %product : tensor<i32>, tensor<SIZExf32>
  }
  return %r#1 : tensor<SIZExf32>
}
