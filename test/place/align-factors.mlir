// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse --metalx-align-factors=target=h100 %s | FileCheck %s

// An M1 multiplies 16-bit matrices no faster than others, so its arithmetic hides the loads and nothing is copied.
// RUN: %metalx-opt --split-input-file --metalx-loops --metalx-fuse --metalx-align-factors %s | FileCheck %s --check-prefix=M1
// M1-NOT: 2080

// The left factor has rows of 2049. The right one can be loaded as it is.
// CHECK: %[[COPY:.*]] = metalx.map tensor<1x1024x2080xbf16>
// CHECK: metalx.contract tensor<1024x1024xf32> over [2080]
// CHECK-NEXT: metalx.read %[[COPY]]
// CHECK: metalx.read %arg1
func.func @main(%a: tensor<1024x2049xbf16>, %b: tensor<2049x1024xbf16>) -> tensor<1024x1024xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<1024x2049xbf16>, tensor<2049x1024xbf16>) -> tensor<1024x1024xf32>
  return %0 : tensor<1024x1024xf32>
}

// -----

// CHECK-NOT: metalx.map
// CHECK: metalx.contract tensor<2049x2049xf32> over [2049]
!m = tensor<2049x2049xf32>
func.func @main(%a: !m) -> !m {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (!m, !m) -> !m
  return %0 : !m
}
