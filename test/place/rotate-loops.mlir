// DEFINE: %{rotate} = %metalx-opt --metalx-loops --metalx-fuse --metalx-rotate-loops
// RUN: sed s/SIZE/4194304/g %s | %{rotate} | FileCheck %s --check-prefix=LARGE
// RUN: sed s/SIZE/64/g %s | %{rotate} | FileCheck %s --check-prefix=SMALL

// A large loop is tested before it starts and at the end of each trip, and carries the flag. A small one stays.
// LARGE: arith.cmpf
// LARGE: metalx.while {{.*}} tensor<i1>)
// LARGE: math.sqrt
// LARGE: arith.cmpf
// SMALL-NOT: arith.cmpf
// SMALL: metalx.while
// SMALL: arith.cmpf
// SMALL: math.sqrt
func.func @main(%x: tensor<SIZExf32>, %start: tensor<f32>, %end: tensor<f32>) -> tensor<SIZExf32> {
  %r:2 = stablehlo.while(%t = %start, %y = %x) : tensor<f32>, tensor<SIZExf32>
  cond {
    %more = stablehlo.compare LT, %t, %end : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %later = stablehlo.add %t, %t : tensor<f32>
    %root = stablehlo.sqrt %y : tensor<SIZExf32>
    stablehlo.return %later, %root : tensor<f32>, tensor<SIZExf32>
  }
  return %r#1 : tensor<SIZExf32>
}
