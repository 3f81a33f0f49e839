// Each piece of StableHLO's syntax, in the form in which it is printed. The functions are valid and stand alone, with a
// blank line between them: the oracle and mutation tests use them too.

// RUN: %metalx-opt --metalx-verify-input %s | FileCheck %s
// RUN: %metalx-opt --mlir-print-op-generic %s | %metalx-opt | FileCheck %s
// RUN: %metalx-opt --mlir-print-debuginfo %s | %metalx-opt | FileCheck %s

// CHECK-LABEL: @elementwise
// CHECK: stablehlo.add %arg0, %arg0 : tensor<4xf32>
// CHECK: stablehlo.convert %{{.*}} : (tensor<4xf32>) -> tensor<4xi32>
// CHECK: stablehlo.compare LT, %{{.*}}, %{{.*}}, SIGNED :
// CHECK: stablehlo.select %{{.*}} : tensor<4xi1>, tensor<4xf32>
// CHECK: stablehlo.clamp %{{.*}} : (tensor<f32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
// CHECK: stablehlo.reduce_precision %{{.*}}, format = e5m10 : tensor<4xf32>
// CHECK: stablehlo.complex %{{.*}} : tensor<4xcomplex<f32>>
func.func @elementwise(%x: tensor<4xf32>, %s: tensor<f32>) -> (tensor<4xf32>, tensor<4x2xui16>) {
  %0 = stablehlo.add %x, %x : tensor<4xf32>
  %1 = stablehlo.convert %0 : (tensor<4xf32>) -> tensor<4xi32>
  %2 = stablehlo.iota dim = 0 : tensor<4xi32>
  %3 = stablehlo.compare LT, %1, %2, SIGNED : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi1>
  %4 = stablehlo.select %3, %x, %0 : tensor<4xi1>, tensor<4xf32>
  %5 = stablehlo.clamp %s, %4, %s : (tensor<f32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %6 = stablehlo.reduce_precision %5, format = e5m10 : tensor<4xf32>
  %7 = stablehlo.complex %6, %x : tensor<4xcomplex<f32>>
  %8 = stablehlo.abs %7 : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
  %9 = stablehlo.exponential %8 : tensor<4xf32>
  %10 = stablehlo.bitcast_convert %9 : (tensor<4xf32>) -> tensor<4x2xui16>
  return %9, %10 : tensor<4xf32>, tensor<4x2xui16>
}

// CHECK-LABEL: @constants
// CHECK: stablehlo.constant dense<[true, false, true]> : tensor<3xi1>
// CHECK: stablehlo.constant dense<true> : tensor<20xi1>
// CHECK: stablehlo.constant dense<> : tensor<0x2xf32>
func.func @constants() -> (tensor<3xi1>, tensor<20xi1>, tensor<0x2xf32>, tensor<2xi4>, tensor<complex<f32>>) {
  %0 = stablehlo.constant dense<[true, false, true]> : tensor<3xi1>
  %1 = stablehlo.constant dense<true> : tensor<20xi1>
  %2 = stablehlo.constant dense<> : tensor<0x2xf32>
  %3 = stablehlo.constant dense<[-8, 7]> : tensor<2xi4>
  %4 = stablehlo.constant dense<(1.5, -2.0)> : tensor<complex<f32>>
  return %0, %1, %2, %3, %4 : tensor<3xi1>, tensor<20xi1>, tensor<0x2xf32>, tensor<2xi4>, tensor<complex<f32>>
}

// CHECK-LABEL: @layout
// CHECK: stablehlo.slice %arg0 [0:2, 1:6:2] :
// CHECK: stablehlo.pad %{{.*}}, low = [1, -1], high = [0, 1], interior = [1, 0] :
// CHECK: stablehlo.concatenate %{{.*}}, %{{.*}}, dim = 0 :
// CHECK: stablehlo.broadcast_in_dim %{{.*}}, dims = [2, 0] :
func.func @layout(%x: tensor<4x6xf32>, %s: tensor<f32>) -> tensor<48xf32> {
  %0 = stablehlo.slice %x [0:2, 1:6:2] : (tensor<4x6xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.pad %0, %s, low = [1, -1], high = [0, 1], interior = [1, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<4x3xf32>
  %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<4x3xf32>) -> tensor<3x4xf32>
  %3 = stablehlo.reverse %2, dims = [1] : tensor<3x4xf32>
  %4 = stablehlo.concatenate %2, %3, dim = 0 : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<6x4xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [2, 0] : (tensor<6x4xf32>) -> tensor<4x2x6xf32>
  %6 = stablehlo.reshape %5 : (tensor<4x2x6xf32>) -> tensor<48xf32>
  return %6 : tensor<48xf32>
}

// CHECK-LABEL: @dynamic_slices
// CHECK: stablehlo.dynamic_slice %arg0, %arg1, %arg1, sizes = [2, 3] :
func.func @dynamic_slices(%x: tensor<4x6xf32>, %i: tensor<i32>) -> tensor<4x6xf32> {
  %0 = stablehlo.dynamic_slice %x, %i, %i, sizes = [2, 3] : (tensor<4x6xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
  %1 = stablehlo.dynamic_update_slice %x, %0, %i, %i : (tensor<4x6xf32>, tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<4x6xf32>
  return %1 : tensor<4x6xf32>
}

// CHECK-LABEL: @shape_operands
// CHECK: stablehlo.dynamic_iota %{{.*}}, dim = 1 :
func.func @shape_operands(%x: tensor<3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<i32>) {
  %0 = stablehlo.constant dense<[2, 3]> : tensor<2xi64>
  %1 = stablehlo.dynamic_iota %0, dim = 1 : (tensor<2xi64>) -> tensor<2x3xf32>
  %2 = stablehlo.dynamic_broadcast_in_dim %x, %0, dims = [1] : (tensor<3xf32>, tensor<2xi64>) -> tensor<2x3xf32>
  %3 = stablehlo.dynamic_reshape %2, %0 : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<2x3xf32>
  %4 = stablehlo.get_dimension_size %3, dim = 1 : (tensor<2x3xf32>) -> tensor<i32>
  return %1, %3, %4 : tensor<2x3xf32>, tensor<2x3xf32>, tensor<i32>
}

// A field that is empty or zero is left out.
// CHECK-LABEL: @gather
// CHECK: #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0]>
func.func @gather(%x: tensor<4x6xf32>, %i: tensor<1x5xi32>) -> tensor<5x3xf32> {
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], operand_batching_dims = [], start_index_map = [0], index_vector_dim = 0>, slice_sizes = array<i64: 1, 3>}> : (tensor<4x6xf32>, tensor<1x5xi32>) -> tensor<5x3xf32>
  return %0 : tensor<5x3xf32>
}

// CHECK-LABEL: @scatter
// CHECK: #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
func.func @scatter(%x: tensor<4x6xf32>, %i: tensor<5x1xi32>, %u: tensor<5x3xf32>) -> tensor<4x6xf32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %1 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  }) : (tensor<4x6xf32>, tensor<5x1xi32>, tensor<5x3xf32>) -> tensor<4x6xf32>
  return %0 : tensor<4x6xf32>
}

// CHECK-LABEL: @products
// CHECK: batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [HIGH, HIGHEST] :
// CHECK: stablehlo.dot %arg2, %arg2 :
func.func @products(%a: tensor<2x3x4xf32>, %b: tensor<2x4x5xf32>, %v: tensor<3xf32>) -> (tensor<2x3x5xf32>, tensor<f32>) {
  %0 = stablehlo.dot_general %a, %b, batching_dims = [0] x [0], contracting_dims = [2] x [1], precision = [HIGH, HIGHEST] : (tensor<2x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x3x5xf32>
  %1 = stablehlo.dot %v, %v : (tensor<3xf32>, tensor<3xf32>) -> tensor<f32>
  return %0, %1 : tensor<2x3x5xf32>, tensor<f32>
}

// CHECK-LABEL: @algorithm
// CHECK: algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1,
func.func @algorithm(%a: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0], algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// CHECK-LABEL: @packed_dot
// CHECK: stablehlo.dot_general %arg0, %arg1, [%arg2, %arg3, %arg4, %arg5], contracting_dims = [1] x [0]
// CHECK-SAME: <lhs = <scale_idx = 2, zero_idx = 3, strides = [0, 4], steps = [0, 2]>, rhs = <scale_idx = 4, block_sizes = [3, 1]>>
// CHECK-SAME: <rhs = <num_non_zero = 1, block_size = 4, dimension = 0, stride = 2, idx = 5>>
func.func @packed_dot(%a: tensor<2x16xf32>, %b: tensor<4x3xf32>, %s: tensor<2x4xf32>, %z: tensor<2x4xf32>, %t: tensor<2x3xf32>, %i: tensor<4x3xi32>) -> tensor<2x3xf32> {
  %0 = stablehlo.dot_general %a, %b, [%s, %z, %t, %i], contracting_dims = [1] x [0] {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, zero_idx = 3, strides = [0, 4], steps = [0, 2]>, rhs = <scale_idx = 4, block_sizes = [3, 1]>>, sparsity_config = #stablehlo.sparsity_config<rhs = <num_non_zero = 1, block_size = 4, dimension = 0, stride = 2, idx = 5>>} : (tensor<2x16xf32>, tensor<4x3xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x3xf32>, tensor<4x3xi32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @convolution
// CHECK: dim_numbers = [b, f, 1, 0]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 1], pad = {{\[}}[1, 0], [0, 2]], lhs_dilate = [1, 2], rhs_dilate = [2, 1], reverse = [false, true]}
func.func @convolution(%x: tensor<1x4x5x8xf32>, %k: tensor<3x2x2x6xf32>) -> tensor<1x3x10x6xf32> {
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 1, 0]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 1], pad = [[1, 0], [0, 2]], lhs_dilate = [1, 2], rhs_dilate = [2, 1], reverse = [false, true]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x4x5x8xf32>, tensor<3x2x2x6xf32>) -> tensor<1x3x10x6xf32>
  return %0 : tensor<1x3x10x6xf32>
}

// CHECK-LABEL: @linear_algebra
// CHECK: stablehlo.cholesky %arg0, lower = true :
// CHECK: transpose_a = #stablehlo<transpose ADJOINT>
// CHECK: type = RFFT, length = [3, 2] :
func.func @linear_algebra(%a: tensor<3x3xf32>, %b: tensor<3x2xf32>) -> tensor<3x2xcomplex<f32>> {
  %0 = stablehlo.cholesky %a, lower = true : tensor<3x3xf32>
  %1 = "stablehlo.triangular_solve"(%0, %b) <{left_side = true, lower = true, transpose_a = #stablehlo<transpose ADJOINT>, unit_diagonal = false}> : (tensor<3x3xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %2 = stablehlo.fft %1, type = RFFT, length = [3, 2] : (tensor<3x2xf32>) -> tensor<3x2xcomplex<f32>>
  return %2 : tensor<3x2xcomplex<f32>>
}

// CHECK-LABEL: @batch_norm
// CHECK: feature_index = 1
func.func @batch_norm(%x: tensor<4x3xf32>, %f: tensor<3xf32>) -> tensor<4x3xf32> {
  %0:3 = "stablehlo.batch_norm_training"(%x, %f, %f) <{epsilon = 0.5 : f32, feature_index = 1 : i64}> : (tensor<4x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<4x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return %0#0 : tensor<4x3xf32>
}

// CHECK-LABEL: @reductions
// CHECK: stablehlo.reduce(%arg0 init: %arg1) applies stablehlo.add across dimensions = [1] :
// CHECK: stablehlo.reduce(%{{.*}} init: %arg1), (%{{.*}} init: %arg1) across dimensions = [0] :
// CHECK-NEXT: reducer(%[[A:[a-z0-9]*]]: tensor<f32>{{.*}}, %[[C:[a-z0-9]*]]: tensor<f32>{{.*}}) (
// CHECK-NEXT: stablehlo.maximum %[[A]], %[[C]]
func.func @reductions(%x: tensor<4x6xf32>, %s: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.reduce(%x init: %s) applies stablehlo.add across dimensions = [1] : (tensor<4x6xf32>, tensor<f32>) -> tensor<4xf32>
  %1:2 = stablehlo.reduce(%0 init: %s), (%0 init: %s) across dimensions = [0] : (tensor<4xf32>, tensor<4xf32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
   reducer(%a: tensor<f32>, %c: tensor<f32>) (%b: tensor<f32>, %d: tensor<f32>) {
    %2 = stablehlo.maximum %a, %c : tensor<f32>
    %3 = stablehlo.minimum %b, %d : tensor<f32>
    stablehlo.return %2, %3 : tensor<f32>, tensor<f32>
  }
  return %1#1 : tensor<f32>
}

// CHECK-LABEL: @windows
// CHECK: "stablehlo.reduce_window"
// CHECK: "stablehlo.select_and_scatter"
func.func @windows(%x: tensor<7xf32>, %s: tensor<f32>) -> tensor<7xf32> {
  %0 = "stablehlo.reduce_window"(%x, %s) <{padding = dense<[[1, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 3>, window_strides = array<i64: 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %2 = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) : (tensor<7xf32>, tensor<f32>) -> tensor<3xf32>
  %1 = "stablehlo.select_and_scatter"(%x, %0, %s) <{padding = dense<[[1, 0]]> : tensor<1x2xi64>, window_dimensions = array<i64: 3>, window_strides = array<i64: 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %2 = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %2 : tensor<i1>
  }, {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %2 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %2 : tensor<f32>
  }) : (tensor<7xf32>, tensor<3xf32>, tensor<f32>) -> tensor<7xf32>
  return %1 : tensor<7xf32>
}

// CHECK-LABEL: @sort_and_map
// CHECK: <{dimension = 0 : i64, is_stable = true}>
func.func @sort_and_map(%x: tensor<5x2xi32>) -> tensor<5x2xi32> {
  %0 = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %2 = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %2 : tensor<i1>
  }) : (tensor<5x2xi32>) -> tensor<5x2xi32>
  %1 = "stablehlo.map"(%0) <{dimensions = array<i64: 0, 1>}> ({
  ^bb0(%a: tensor<i32>):
    %2 = stablehlo.popcnt %a : tensor<i32>
    stablehlo.return %2 : tensor<i32>
  }) : (tensor<5x2xi32>) -> tensor<5x2xi32>
  return %1 : tensor<5x2xi32>
}

// CHECK-LABEL: @control
// CHECK: stablehlo.while(%[[I:.*]] = %arg0) : tensor<i32> cond {
// CHECK: } do {
// CHECK-NEXT: "stablehlo.case"(%[[I]])
func.func @control(%n: tensor<i32>, %p: tensor<i1>) -> tensor<i32> {
  %0 = stablehlo.while(%i = %n) : tensor<i32> cond {
    %1 = stablehlo.compare GT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %1 = "stablehlo.case"(%i) ({
      stablehlo.return %n : tensor<i32>
    }, {
      %2 = "stablehlo.if"(%p) ({
        stablehlo.return %i : tensor<i32>
      }, {
        stablehlo.return %n : tensor<i32>
      }) : (tensor<i1>) -> tensor<i32>
      stablehlo.return %2 : tensor<i32>
    }) : (tensor<i32>) -> tensor<i32>
    stablehlo.return %1 : tensor<i32>
  }
  return %0 : tensor<i32>
}

// CHECK-LABEL: @tuples_and_tokens
// CHECK: stablehlo.tuple %arg0, %{{.*}} : tuple<tensor<2xf32>, !stablehlo.token>
// CHECK: stablehlo.get_tuple_element %{{.*}}[0] :
func.func @tuples_and_tokens(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.after_all : !stablehlo.token
  %1 = stablehlo.tuple %x, %0 : tuple<tensor<2xf32>, !stablehlo.token>
  %2 = stablehlo.get_tuple_element %1[0] : (tuple<tensor<2xf32>, !stablehlo.token>) -> tensor<2xf32>
  %3 = stablehlo.optimization_barrier %2 : tensor<2xf32>
  return %3 : tensor<2xf32>
}

// CHECK-LABEL: @calls
// CHECK: stablehlo.custom_call @Sharding(%arg0) {mhlo.sharding = "{replicated}"} :
// CHECK: stablehlo.composite "my.op" %{{.*}} {composite_attributes = {k = 2 : i64}, decomposition = @helper, version = 1 : i32} :
func.func @calls(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{replicated}"} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.composite "my.op" %0 {composite_attributes = {k = 2 : i64}, decomposition = @helper, version = 1 : i32} : (tensor<2xf32>) -> tensor<2xf32>
  %2 = call @helper(%1) : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
func.func private @helper(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.negate %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @factorizations
// CHECK: stablehlo.custom_call @Qr
func.func @factorizations(%a: tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xf32>) {
  %0:2 = stablehlo.custom_call @Qr(%a) : (tensor<3x3xf32>) -> (tensor<3x3xf32>, tensor<3xf32>)
  %1 = stablehlo.custom_call @ProductOfElementaryHouseholderReflectors(%0#0, %0#1) : (tensor<3x3xf32>, tensor<3xf32>) -> tensor<3x3xf32>
  return %1, %0#1 : tensor<3x3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @random
// CHECK: algorithm = THREE_FRY :
// CHECK: distribution = NORMAL :
func.func @random(%state: tensor<2xui64>, %s: tensor<f32>) -> (tensor<5xui32>, tensor<3xf32>) {
  %0:2 = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui32>)
  %1 = stablehlo.constant dense<3> : tensor<1xi64>
  %2 = stablehlo.rng %s, %s, %1, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<3xf32>
  return %0#1, %2 : tensor<5xui32>, tensor<3xf32>
}

// CHECK-LABEL: @collectives
// CHECK: channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>
func.func @collectives(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<ui32>) {
  %0 = "stablehlo.all_gather"(%x) <{all_gather_dim = 0 : i64, channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>, replica_groups = dense<0> : tensor<1x1xi64>, use_global_device_ids}> : (tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.replica_id : tensor<ui32>
  return %0, %1 : tensor<2xf32>, tensor<ui32>
}

// CHECK-LABEL: @chlo
// CHECK: chlo.erf %arg0 : tensor<4xf32> -> tensor<4xf32>
// CHECK: chlo.top_k(%{{.*}}, k = 2) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
func.func @chlo(%x: tensor<4xf32>, %s: tensor<f32>) -> tensor<2xi32> {
  %0 = chlo.erf %x : tensor<4xf32> -> tensor<4xf32>
  %1 = chlo.broadcast_add %0, %s : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %2:2 = chlo.top_k(%1, k = 2) : tensor<4xf32> -> (tensor<2xf32>, tensor<2xi32>)
  return %2#1 : tensor<2xi32>
}
