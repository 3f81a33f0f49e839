// RUN: %metalx-opt --stablehlo-to-metal --split-input-file %s | FileCheck %s

// An index past 2^31 makes a kernel wide.
// CHECK: metalx.kernel @k0 threads 256 wide
func.func @main(%x: tensor<5000000000xi8>) -> tensor<5000000000xi8> {
  %y = stablehlo.reverse %x, dims = [0] : tensor<5000000000xi8>
  return %y : tensor<5000000000xi8>
}

// -----

// CHECK: metalx.kernel @k0 threads 256 attributes
func.func @main(%x: tensor<2000000000xi8>) -> tensor<2000000000xi8> {
  %y = stablehlo.reverse %x, dims = [0] : tensor<2000000000xi8>
  return %y : tensor<2000000000xi8>
}
