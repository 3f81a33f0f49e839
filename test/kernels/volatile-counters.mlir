// RUN: %metalx compile %s --emit msl --target m1 | FileCheck %s
// RUN: %metalx compile %s --emit msl --target m1,volatile_counters=false,volatile_nested_sums=false | FileCheck %s --check-prefix=OFF
// RUN: %metalx compile %s --emit msl --target h100 | FileCheck %s --check-prefix=OFF
// OFF-NOT: volatile {{uint|const}}

// A loop with a test, whose counter the program carries itself, around a counted loop of only two trips.
// CHECK: volatile uint m{{[0-9]+}};
// CHECK: while (true) {
// CHECK: for (uint [[I:i[0-9]+]] = 0u; [[I]] < 2u; [[I]] += 1u) {
// CHECK-NEXT: volatile uint v{{[0-9]+}} = [[I]];
// CHECK: volatile const device uint*
func.func @main(%x: tensor<64xf32>, %n: tensor<i32>) -> tensor<f32> {
  %c0 = stablehlo.constant dense<0> : tensor<i32>
  %c1 = stablehlo.constant dense<1> : tensor<i32>
  %c2 = stablehlo.constant dense<2> : tensor<i32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %outer:2 = stablehlo.while(%i = %c0, %sum = %zero) : tensor<i32>, tensor<f32> cond {
    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %inner:2 = stablehlo.while(%j = %c0, %partial = %sum) : tensor<i32>, tensor<f32> cond {
      %go = stablehlo.compare LT, %j, %c2 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %at = stablehlo.add %i, %j : tensor<i32>
      %slice = stablehlo.dynamic_slice %x, %at, sizes = [1] : (tensor<64xf32>, tensor<i32>) -> tensor<1xf32>
      %term = stablehlo.reshape %slice : (tensor<1xf32>) -> tensor<f32>
      %more = stablehlo.add %partial, %term : tensor<f32>
      %next = stablehlo.add %j, %c1 : tensor<i32>
      stablehlo.return %next, %more : tensor<i32>, tensor<f32>
    }
    %next = stablehlo.add %i, %c1 : tensor<i32>
    stablehlo.return %next, %inner#1 : tensor<i32>, tensor<f32>
  }
  return %outer#1 : tensor<f32>
}
