// RUN: %metalx-opt %s --split-input-file --metalx-form-host-calls --metalx-flatten-tuples | FileCheck %s --implicit-check-not=token

// Equal calls are neither merged nor removed.
// CHECK: %[[ONE:.*]] = stablehlo.constant dense<1.0
// CHECK-NEXT: metalx.host_call "check.expect_almost_eq" config "{\22tolerance\22:0.5}"(%arg0, %[[ONE]])
// CHECK-NEXT: metalx.host_call "check.expect_eq" config "{}"(%arg0, %arg0)
// CHECK-NEXT: metalx.host_call "check.expect_eq" config "{}"(%arg0, %arg0)
// CHECK-NEXT: %[[ANSWER:.*]] = metalx.host_call "metalx.host.callback" config "7"(%arg0)
// CHECK-NEXT: metalx.host_call "stablehlo.send" config "{\22channel\22:4}"(%[[ANSWER]])
// CHECK-NEXT: metalx.host_call "stablehlo.infeed" config "{\22config\22:\22\22}"() {{.*}} -> tensor<3xf32>
func.func @main(%x: tensor<f32>) {
  check.expect_almost_eq_const %x, dense<1.0> : tensor<f32> {tolerance = 0.5 : f64}
  stablehlo.custom_call @check.expect_eq(%x, %x) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  stablehlo.custom_call @check.expect_eq(%x, %x) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  %t = stablehlo.after_all : !stablehlo.token
  %0:2 = stablehlo.custom_call @metalx.host.callback(%t, %x) {backend_config = "7"}
    : (!stablehlo.token, tensor<f32>) -> (!stablehlo.token, tensor<i32>)
  %1 = "stablehlo.send"(%0#1, %0#0) {channel_handle = #stablehlo.channel_handle<handle = 4, type = 2>, is_host_transfer = true}
    : (tensor<i32>, !stablehlo.token) -> !stablehlo.token
  %2:2 = "stablehlo.infeed"(%1) : (!stablehlo.token) -> (tensor<3xf32>, !stablehlo.token)
  return
}

// -----

// Any other custom call is not the host's to answer.
// CHECK-NOT: metalx.host_call
// CHECK: stablehlo.custom_call @Qr
func.func @main(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %0:2 = stablehlo.custom_call @Qr(%x) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>)
  return %0#1 : tensor<2xf32>
}
