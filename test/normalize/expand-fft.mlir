// RUN: %metalx-opt %s --split-input-file --metalx-expand-fft | FileCheck %s

// A transform of length 2 is one butterfly.
// CHECK: stablehlo.add
// CHECK: stablehlo.subtract
// CHECK: stablehlo.concatenate
// CHECK-NOT: stablehlo.fft
// CHECK: return
func.func @main(%x: tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %0 = stablehlo.fft %x, type = FFT, length = [2] : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  return %0 : tensor<2xcomplex<f32>>
}

// -----

// One that is too long for 32-bit positions stays, with the reason for metalx-check-normalized to report.
// CHECK: stablehlo.fft{{.*}}needs lengths below 2^30
!long = tensor<1073741824xcomplex<f32>>
func.func @main(%x: !long) -> !long {
  %0 = stablehlo.fft %x, type = FFT, length = [1073741824] : (!long) -> !long
  return %0 : !long
}
