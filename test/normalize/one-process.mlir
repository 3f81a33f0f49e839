// RUN: %metalx-opt %s --split-input-file --metalx-one-process | FileCheck %s

// CHECK: %[[RESULT:.*]] = call @program(%arg0)
// CHECK-NEXT: return %[[RESULT]]
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "interpreter.run_parallel"(%x) {programs = [[@program]]} : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @program(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}

// -----

// Two processes stay, with the reason for metalx-check-normalized to report.
// CHECK: interpreter.run_parallel{{.*}}runs 2 processes
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0:2 = "interpreter.run_parallel"(%x, %x) {programs = [[@program], [@program]]}
    : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return %0#0 : tensor<f32>
}
func.func private @program(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
