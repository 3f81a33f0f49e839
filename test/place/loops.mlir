// RUN: sed s/SIZE/64/g %s | %metalx-opt --metalx-loops --metalx-fuse --metalx-place | FileCheck %s --check-prefix=SMALL
// RUN: sed s/SIZE/4194304/g %s | %metalx-opt --metalx-loops --metalx-fuse --metalx-place | FileCheck %s --check-prefix=LARGE

// SMALL: metalx.team of {{[0-9]+}} instances []
// SMALL: metalx.while
// SMALL-NOT: metalx.team

// The host runs the large loop, whose test is only its flag.
// LARGE: metalx.while {{.*}}apart = "its ops are large enough to be quicker on the whole grid"
// LARGE-NEXT: metalx.condition
// LARGE: metalx.team instances []
func.func @main(%x: tensor<SIZExf32>, %steps: tensor<i32>) -> tensor<SIZExf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<SIZExf32>
  cond {
    %more = stablehlo.compare LT, %i, %steps : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %back = stablehlo.reverse %y, dims = [0] : tensor<SIZExf32>
    %sum = stablehlo.add %y, %back : tensor<SIZExf32>
    stablehlo.return %next, %sum : tensor<i32>, tensor<SIZExf32>
  }
  return %r#1 : tensor<SIZExf32>
}
