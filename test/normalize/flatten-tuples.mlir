// RUN: %metalx-opt %s --split-input-file --metalx-flatten-tuples --mlir-print-op-generic | FileCheck %s --implicit-check-not=tuple --implicit-check-not=token

// The donated argument follows its result to that result's new position.
// CHECK: arg_attrs = [{}, {}, {}, {tf.aliasing_output = 3 : i32}]
// CHECK-SAME: function_type = (tensor<0xi1>, tensor<i1>, tensor<f32>, tensor<2xi8>) -> (tensor<i1>, tensor<f32>, tensor<0xi1>, tensor<2xi8>)
// CHECK: %[[LOOP:.*]]:2 = "stablehlo.while"(%arg1, %arg2)
// CHECK: (tensor<i1>, tensor<f32>) -> (tensor<i1>, tensor<f32>)
// CHECK: "func.return"(%[[LOOP]]#0, %[[LOOP]]#1, %{{.*}}, %arg3)
!pair = tuple<tensor<i1>, tuple<tensor<f32>>>
func.func @main(%t: !stablehlo.token, %pair: !pair, %x: tensor<2xi8> {tf.aliasing_output = 2 : i32})
    -> (!pair, !stablehlo.token, tensor<2xi8>) {
  %0:2 = "stablehlo.while"(%pair, %t) ({
  ^bb0(%p: !pair, %u: !stablehlo.token):
    %go = stablehlo.get_tuple_element %p[0] : (!pair) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }, {
  ^bb0(%p: !pair, %u: !stablehlo.token):
    %stop = stablehlo.constant dense<false> : tensor<i1>
    %rest = stablehlo.get_tuple_element %p[1] : (!pair) -> tuple<tensor<f32>>
    %next = stablehlo.tuple %stop, %rest : !pair
    %after = stablehlo.after_all %u, %t : !stablehlo.token
    stablehlo.return %next, %after : !pair, !stablehlo.token
  }) : (!pair, !stablehlo.token) -> (!pair, !stablehlo.token)
  return %0#0, %0#1, %x : !pair, !stablehlo.token, tensor<2xi8>
}

// -----

// A function of tensors stays as it is.
// CHECK: function_type = (tensor<f32>) -> tensor<f32>
// CHECK: "func.return"(%arg0)
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
