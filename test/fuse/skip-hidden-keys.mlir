// RUN: %metalx-opt --split-input-file --metalx-skip-hidden-keys %s | FileCheck %s

// CHECK: %[[RANGE:.*]]:2 = metalx.reduce tensor<512x1xi32>, tensor<512x1xi32> over [512, 1]
// CHECK: metalx.attention {{.*}}hidden_logit
// CHECK: metalx.read %[[RANGE]]#0
// CHECK: metalx.yield {{.*}} : f32, f32, i32, i32
func.func @main(%q: tensor<512x8xf32>) -> tensor<512x8xf32> {
  %0 = metalx.attention tensor<512x8xf32> over [512, 8] channels [3] rows [0] columns [1] attributes {kind = "mean"} (%i, %d, %j, %c) {
    %query = metalx.read %q[%i, %c] : tensor<512x8xf32>
    %key = metalx.read %q[%j, %c] : tensor<512x8xf32>
    %value = metalx.read %q[%j, %d] : tensor<512x8xf32>
    %score = metalx.score %query, %key : f32
    %row = arith.index_cast %i : index to i32
    %column = arith.index_cast %j : index to i32
    %is_past = arith.cmpi sle, %column, %row : i32
    %other = arith.constant -1.0e30 : f32
    %logit = arith.select %is_past, %score, %other : f32
    metalx.yield %logit, %value : f32, f32
  }
  return %0 : tensor<512x8xf32>
}

// -----

// A logit of -5 still has a weight.
// CHECK-NOT: metalx.reduce
// CHECK: metalx.yield {{.*}} : f32, f32{{$}}
func.func @main(%q: tensor<512x8xf32>) -> tensor<512x8xf32> {
  %0 = metalx.attention tensor<512x8xf32> over [512, 8] channels [3] rows [0] columns [1] attributes {kind = "mean"} (%i, %d, %j, %c) {
    %query = metalx.read %q[%i, %c] : tensor<512x8xf32>
    %key = metalx.read %q[%j, %c] : tensor<512x8xf32>
    %value = metalx.read %q[%j, %d] : tensor<512x8xf32>
    %score = metalx.score %query, %key : f32
    %row = arith.index_cast %i : index to i32
    %column = arith.index_cast %j : index to i32
    %is_past = arith.cmpi sle, %column, %row : i32
    %other = arith.constant -5.0 : f32
    %logit = arith.select %is_past, %score, %other : f32
    metalx.yield %logit, %value : f32, f32
  }
  return %0 : tensor<512x8xf32>
}
