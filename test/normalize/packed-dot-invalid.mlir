// RUN: %metalx-opt --metalx-verify-input --verify-diagnostics %s

!a = tensor<2x8xf32>
!b = tensor<8x3xf32>
!s = tensor<2x2xf32>
!v = tensor<2xf32>
!i = tensor<2x2xi32>

func.func @invalid(%a: !a, %b: !b, %s: !s, %v: !v, %i: !i) {
  // expected-error @+1 {{has operand 2, which neither}}
  %0 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 'scale_idx' to name an extra operand, in the lhs of 'block_scaling_config'}}
  %1 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 3>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 'zero_idx' to name an extra operand}}
  %2 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, zero_idx = 0>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs scales of the rank of}}
  %3 = stablehlo.dot_general %a, %b, [%v], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>}
    : (!a, !b, !v) -> tensor<2x3xf32>
  // expected-error @+1 {{needs zero points of the shape of the scales}}
  %4 = stablehlo.dot_general %a, %b, [%s, %v], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, zero_idx = 3>>}
    : (!a, !b, !s, !v) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 8 blocks to cover the 2 elements of axis 0}}
  %5 = stablehlo.dot_general %a, %b, [%b], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2>>}
    : (!a, !b, !b) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 2 blocks to cover the 8 elements of axis 1}}
  %6 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, block_sizes = [1, 3]>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 'steps' to have 2 entries, none negative}}
  %7 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, steps = [2]>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs blocks of 4 to fill axis 1 in steps of 0, 4 apart}}
  %8 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, strides = [0, 4]>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs blocks of 4 to fill axis 1 in steps of 2, 6 apart}}
  %9 = stablehlo.dot_general %a, %b, [%s], contracting_dims = [1] x [0]
    {block_scaling_config = #stablehlo.block_scaling_config<lhs = <scale_idx = 2, strides = [0, 6], steps = [0, 2]>>}
    : (!a, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{needs 1 element kept of 2 to 65536, not 2 of 4}}
  %10 = stablehlo.dot_general %s, %b, [%i], contracting_dims = [1] x [0]
    {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 2, block_size = 4, dimension = 1, stride = 1, idx = 2>>}
    : (!s, !b, !i) -> tensor<2x3xf32>
  // expected-error @+1 {{needs axis 0 to be a contracting one}}
  %11 = stablehlo.dot_general %s, %b, [%i], contracting_dims = [1] x [0]
    {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 4, dimension = 0, stride = 1, idx = 2>>}
    : (!s, !b, !i) -> tensor<2x3xf32>
  // expected-error @+1 {{needs the stride 0 to divide}}
  %12 = stablehlo.dot_general %s, %b, [%i], contracting_dims = [1] x [0]
    {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 4, dimension = 1, stride = 0, idx = 2>>}
    : (!s, !b, !i) -> tensor<2x3xf32>
  // expected-error @+1 {{needs integer indices of the shape [2, 2]}}
  %13 = stablehlo.dot_general %s, %b, [%s], contracting_dims = [1] x [0]
    {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 4, dimension = 1, stride = 1, idx = 2>>}
    : (!s, !b, !s) -> tensor<2x3xf32>
  // expected-error @+1 {{has contracting axes of different sizes, [6] and [8]}}
  %14 = stablehlo.dot_general %s, %b, [%i], contracting_dims = [1] x [0]
    {sparsity_config = #stablehlo.sparsity_config<lhs = <num_non_zero = 1, block_size = 3, dimension = 1, stride = 1, idx = 2>>}
    : (!s, !b, !i) -> tensor<2x3xf32>
  return
}
