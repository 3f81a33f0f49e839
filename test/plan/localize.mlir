// DEFINE: %{localize} = %metalx-opt --metalx-loops --metalx-fuse --metalx-place --metalx-localize
// RUN: sed s/SIZE/64/g %s | %{localize} | FileCheck %s --check-prefix=SMALL
// RUN: sed s/SIZE/4194304/g %s | %{localize} | FileCheck %s --check-prefix=LARGE

// A team's loop works on its own copy of a small argument, and its result is copied out. A large one is not copied.
// SMALL: metalx.team of
// SMALL-NEXT: metalx.map tensor<64xf32>
// SMALL-NEXT: metalx.read %arg0
// SMALL: %[[LAST:.*]] = metalx.for
// SMALL: metalx.read %[[LAST]]
// LARGE-NOT: metalx.map
// LARGE: %[[LAST:.*]] = metalx.for
// LARGE: return %[[LAST]]
func.func @main(%x: tensor<SIZExf32> {tf.aliasing_output = 0 : i32}) -> tensor<SIZExf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %r:2 = stablehlo.while(%i = %one, %y = %x) : tensor<i32>, tensor<SIZExf32>
  cond {
    %more = stablehlo.compare LT, %i, %ten : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %other = stablehlo.reverse %y, dims = [0] : tensor<SIZExf32>
    %product = stablehlo.multiply %y, %other : tensor<SIZExf32>
    stablehlo.return %next, %product : tensor<i32>, tensor<SIZExf32>
  }
  return %r#1 : tensor<SIZExf32>
}
