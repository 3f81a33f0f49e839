// RUN: %metalx-opt --metalx-verify-input --verify-diagnostics %s

func.func @elementwise(%x: tensor<4xf32>, %y: tensor<3xf32>, %p: tensor<3xi1>) {
  // expected-error @+1 {{'stablehlo.add' needs operands of one type, but has tensor<4xf32> and tensor<3xf32>}}
  %0 = stablehlo.add %x, %y : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  // expected-error @+1 {{needs booleans or integers, but has tensor<4xf32>}}
  %1 = stablehlo.xor %x, %x : tensor<4xf32>
  // expected-error @+1 {{needs tensor<3xi1> to have rank 0 or the shape of tensor<4xf32>}}
  %2 = stablehlo.select %p, %x, %x : tensor<3xi1>, tensor<4xf32>
  // expected-error @+1 {{cannot read the bits of tensor<4xf32> as tensor<4xi16>}}
  %3 = stablehlo.bitcast_convert %x : (tensor<4xf32>) -> tensor<4xi16>
  // expected-error @+1 {{cannot broadcast}}
  %4 = chlo.broadcast_add %x, %y : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

func.func @layout(%x: tensor<2x3xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has axis 2 in 'permutation', which is out of range for rank 2}}
  %0 = stablehlo.transpose %x, dims = [2, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // expected-error @+1 {{has axis 0 twice in 'dimensions'}}
  %1 = stablehlo.reverse %x, dims = [0, 0] : tensor<2x3xf32>
  // expected-error @+1 {{cannot take 1:4 of axis 1}}
  %2 = stablehlo.slice %x [0:2, 1:4] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  // expected-error @+1 {{the numbers of elements differ}}
  %3 = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>
  // expected-error @+1 {{gives tensor<3x5xf32> here, not tensor<3x3xf32>}}
  %4 = stablehlo.pad %x, %s, low = [1, 0], high = [0, 0], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x3xf32>
  // expected-error @+1 {{beyond the limit of 2^48}}
  %5 = stablehlo.pad %x, %s, low = [9223372036854775807, 0], high = [-9223372036854775807, 0], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  // expected-error @+1 {{has an attribute 'permutation' that cannot be read}}
  %6 = "stablehlo.transpose"(%x) {permutation = dense<0> : tensor<1000000000000xi64>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return
}

func.func @indexing(%x: tensor<4x6xf32>, %i: tensor<i32>, %rows: tensor<5x2xi32>) {
  // expected-error @+1 {{has a window of [5, 1], which does not fit in [4, 6]}}
  %0 = stablehlo.dynamic_slice %x, %i, %i, sizes = [5, 1] : (tensor<4x6xf32>, tensor<i32>, tensor<i32>) -> tensor<5x1xf32>
  // expected-error @+1 {{needs 2 entries in 'start_index_map', but has [0]}}
  %1 = "stablehlo.gather"(%x, %rows) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 6>} : (tensor<4x6xf32>, tensor<5x2xi32>) -> tensor<5x6xf32>
  return
}

func.func @products(%a: tensor<2x3xf32>, %x: tensor<1x8x3xf32>, %k: tensor<3x2x4xf32>) {
  // expected-error @+1 {{has contracting axes of different sizes, [3] and [2]}}
  %0 = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // expected-error @+1 {{has 3 input features, but a kernel for 1 groups of 2}}
  %1 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {} {batch_group_count = 1, feature_group_count = 1} : (tensor<1x8x3xf32>, tensor<3x2x4xf32>) -> tensor<1x6x4xf32>
  // expected-error @+1 {{needs square matrices}}
  %2 = stablehlo.cholesky %a : tensor<2x3xf32>
  return
}

func.func @regions(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{has axis 1 in 'dimensions', which is out of range for rank 1}}
  %0 = stablehlo.reduce(%x init: %s) applies stablehlo.add across dimensions = [1] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  // expected-error @+1 {{needs region 0 to return tensor<i1>, not tensor<f32>}}
  %1 = stablehlo.while(%i = %s) : tensor<f32> cond {
    stablehlo.return %i : tensor<f32>
  } do {
    stablehlo.return %i : tensor<f32>
  }
  // expected-error @+1 {{needs its decomposition @regions to have the type}}
  %2 = stablehlo.composite "my.op" %x {decomposition = @regions} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// Nothing is said before the shapes are known.
func.func @dynamic(%x: tensor<?xf32>, %y: tensor<4xf32>) {
  %0 = stablehlo.add %x, %y : (tensor<?xf32>, tensor<4xf32>) -> tensor<?xf32>
  return
}
