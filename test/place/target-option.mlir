// RUN: %metalx-opt %s --stablehlo-to-metal=target=m2-pro,cores=16 | FileCheck %s
// RUN: %metalx-opt %s --metalx-loops=target=m2-pro,cores=16 | %metalx-opt --metalx-place | FileCheck %s
// RUN: sed "s/^module attributes.*/module {/" %s | env METALX_TARGET=m2-pro,cores=16 %metalx-opt --stablehlo-to-metal | FileCheck %s
// RUN: not %metalx-opt %s --stablehlo-to-metal=target=m2-pro,core=16 2>&1 | FileCheck %s --check-prefix=INVALID

// The option takes the place of the module's own target, and the variable stands in for a missing one. Either records
// every figure, and they read back from text.
// CHECK: metalx.target = #metalx.target<"m2-pro", {{.*}}bandwidth = 2.000000e+02 : f64, {{.*}} cores = 16 : i64
// CHECK-SAME: word_tiles = [{efficiency =
// INVALID: error: {{.*}}a target has no figure "core"
module attributes {metalx.target = #metalx.target<"h100", {}>} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    %y = stablehlo.negate %x : tensor<8xf32>
    return %y : tensor<8xf32>
  }
}
