#ifndef METALX_STABLEHLO_TENSORS_TD
#define METALX_STABLEHLO_TENSORS_TD

include "StablehloBase.td"

// Sources.

def Hlo_ConstantOp : Hlo_Pure<"constant", (ins ElementsAttr:$value)> { let hasCustomAssemblyFormat = 1; }

def Hlo_IotaOp : Hlo_Pure<"iota", (ins AxisAttr:$iota_dimension)> {
  let assemblyFormat = "`dim` `=` $iota_dimension attr-dict `:` type($result)";
}

def Hlo_RngOp : Hlo_Op<"rng", (ins AnyTensor:$a, AnyTensor:$b, AnyTensor:$shape, Hlo_Distribution:$rng_distribution),
    "$a `,` $b `,` $shape `,` `distribution` `=` $rng_distribution">;

def Hlo_RngBitGeneratorOp : Hlo_Op<"rng_bit_generator", (ins Hlo_Algorithm:$rng_algorithm, AnyTensor:$initial_state),
    "$initial_state `,` `algorithm` `=` $rng_algorithm", [Pure]>;

// Movement.

def Hlo_BitcastConvertOp : Hlo_Pure<"bitcast_convert", (ins AnyTensor:$operand), "operands">;
def Hlo_ReshapeOp : Hlo_Pure<"reshape", (ins AnyTensor:$operand), "operands">;

def Hlo_BroadcastOp : Hlo_Pure<"broadcast", (ins AnyTensor:$operand, Hlo_List:$broadcast_sizes),
    "$operand `,` `sizes` `=` custom<List>($broadcast_sizes)">;

def Hlo_BroadcastInDimOp : Hlo_Pure<"broadcast_in_dim", (ins AnyTensor:$operand, Hlo_AxisList:$broadcast_dimensions),
    "$operand `,` `dims` `=` custom<List>($broadcast_dimensions)">;

def Hlo_TransposeOp : Hlo_Pure<"transpose", (ins AnyTensor:$operand, Hlo_AxisList:$permutation),
    "$operand `,` `dims` `=` custom<List>($permutation)">;

def Hlo_ReverseOp : Hlo_Pure<"reverse", (ins AnyTensor:$operand, Hlo_AxisList:$dimensions)> {
  let assemblyFormat = [{
    $operand `,` `dims` `=` custom<List>($dimensions) attr-dict `:` custom<Uniform>(type($operand), type($result))
  }];
}

def Hlo_SliceOp : Hlo_Pure<"slice",
    (ins AnyTensor:$operand, Hlo_List:$start_indices, Hlo_List:$limit_indices, Hlo_List:$strides),
    "$operand custom<Ranges>($start_indices, $limit_indices, $strides)"> {
  let hasVerifier = 1;
}

def Hlo_PadOp : Hlo_Pure<"pad",
    (ins AnyTensor:$operand, AnyTensor:$padding_value, Hlo_List:$edge_padding_low, Hlo_List:$edge_padding_high,
         Hlo_List:$interior_padding), [{
    $operand `,` $padding_value `,` `low` `=` custom<List>($edge_padding_low)
    `,` `high` `=` custom<List>($edge_padding_high) `,` `interior` `=` custom<List>($interior_padding)
  }]>;

def Hlo_ConcatenateOp : Hlo_Pure<"concatenate", (ins Variadic<AnyTensor>:$inputs, AxisAttr:$dimension),
    "custom<Leading>($inputs) `dim` `=` $dimension">;

def Hlo_DynamicSliceOp : Hlo_Pure<"dynamic_slice",
    (ins AnyTensor:$operand, Variadic<AnyTensor>:$start_indices, Hlo_List:$slice_sizes),
    "$operand `,` custom<Leading>($start_indices) `sizes` `=` custom<List>($slice_sizes)">;

def Hlo_DynamicUpdateSliceOp : Hlo_Pure<"dynamic_update_slice",
    (ins AnyTensor:$operand, AnyTensor:$update, Variadic<AnyTensor>:$start_indices), "operands">;

def Hlo_GatherOp : Hlo_Pure<"gather",
    (ins AnyTensor:$operand, AnyTensor:$start_indices, Hlo_GatherAxes:$dimension_numbers, Hlo_List:$slice_sizes,
         OptionalAttr<BoolAttr>:$indices_are_sorted)>;

def Hlo_TorchIndexSelectOp : Hlo_Pure<"torch_index_select",
    (ins AnyTensor:$operand, AnyTensor:$index, I64Attr:$dim, I64Attr:$batch_dims)>;

// Shapes as operands.

def Hlo_GetDimensionSizeOp : Hlo_Pure<"get_dimension_size", (ins AnyTensor:$operand, AxisAttr:$dimension),
    "$operand `,` `dim` `=` $dimension">;

def Hlo_SetDimensionSizeOp : Hlo_Pure<"set_dimension_size",
    (ins AnyTensor:$operand, AnyTensor:$size, AxisAttr:$dimension), "$operand `,` $size `,` `dim` `=` $dimension">;

def Hlo_DynamicIotaOp : Hlo_Pure<"dynamic_iota", (ins AnyTensor:$output_shape, AxisAttr:$iota_dimension),
    "$output_shape `,` `dim` `=` $iota_dimension">;

def Hlo_DynamicReshapeOp : Hlo_Pure<"dynamic_reshape", (ins AnyTensor:$operand, AnyTensor:$output_shape), "operands">;

def Hlo_DynamicBroadcastInDimOp : Hlo_Pure<"dynamic_broadcast_in_dim",
    (ins AnyTensor:$operand, AnyTensor:$output_dimensions, Hlo_AxisList:$broadcast_dimensions,
         OptionalAttr<Hlo_AxisList>:$known_expanding_dimensions, OptionalAttr<Hlo_AxisList>:$known_nonexpanding_dimensions),
    "$operand `,` $output_dimensions `,` `dims` `=` custom<List>($broadcast_dimensions)">;

def Hlo_RealDynamicSliceOp : Hlo_Pure<"real_dynamic_slice",
    (ins AnyTensor:$operand, AnyTensor:$start_indices, AnyTensor:$limit_indices, AnyTensor:$strides), "operands">;

def Hlo_DynamicPadOp : Hlo_Pure<"dynamic_pad",
    (ins AnyTensor:$operand, AnyTensor:$padding_value, AnyTensor:$edge_padding_low, AnyTensor:$edge_padding_high,
         AnyTensor:$interior_padding), "operands">;

def Hlo_DynamicGatherOp : Hlo_Pure<"dynamic_gather",
    (ins AnyTensor:$operand, AnyTensor:$start_indices, AnyTensor:$slice_sizes, Hlo_GatherAxes:$dimension_numbers,
         OptionalAttr<BoolAttr>:$indices_are_sorted)>;

// Linear algebra.

def Hlo_DotOp : Hlo_Pure<"dot", (ins AnyTensor:$lhs, AnyTensor:$rhs, OptionalAttr<Hlo_Precisions>:$precision_config),
    "$lhs `,` $rhs `` custom<Precisions>($precision_config)">;

def Hlo_DotGeneralOp : Hlo_Pure<"dot_general",
    (ins AnyTensor:$lhs, AnyTensor:$rhs, Variadic<AnyTensor>:$ext_operands, Hlo_DotAxes:$dot_dimension_numbers,
         OptionalAttr<Hlo_Precisions>:$precision_config, OptionalAttr<Hlo_DotAlgorithm>:$algorithm,
         OptionalAttr<Hlo_Scaling>:$block_scaling_config, OptionalAttr<Hlo_Sparsity>:$sparsity_config), [{
    $lhs `,` $rhs `,` (` ` `[` $ext_operands^ `]` `,`)? custom<DotAxes>($dot_dimension_numbers) ``
    custom<Precisions>($precision_config, $algorithm)
  }]>;

def Hlo_EinsumOp : Hlo_Pure<"einsum", (ins AnyTensor:$lhs, AnyTensor:$rhs, StrAttr:$einsum_config),
    "$lhs `,` $rhs `,` `config` `=` $einsum_config">;

def Hlo_UnaryEinsumOp : Hlo_Pure<"unary_einsum", (ins AnyTensor:$operand, StrAttr:$einsum_config),
    "$operand `,` `config` `=` $einsum_config">;

defvar Hlo_ConvAttributes = (ins
    OptionalAttr<Hlo_List>:$window_strides, OptionalAttr<Hlo_List>:$lhs_dilation, OptionalAttr<Hlo_List>:$rhs_dilation,
    OptionalAttr<Hlo_Flags>:$window_reversal, Hlo_ConvAxes:$dimension_numbers, I64Attr:$feature_group_count,
    I64Attr:$batch_group_count, OptionalAttr<Hlo_Precisions>:$precision_config);

def Hlo_ConvolutionOp : Hlo_Pure<"convolution",
    !con((ins AnyTensor:$lhs, AnyTensor:$rhs, OptionalAttr<I64ElementsAttr>:$padding), Hlo_ConvAttributes), [{
    `(` operands `)` `dim_numbers` `=` custom<ConvAxes>($dimension_numbers) `,` `window` `=`
    custom<Window>($window_strides, $padding, $lhs_dilation, $rhs_dilation, $window_reversal)
  }]> {
  let hasVerifier = 1;
}

def Hlo_DynamicConvOp : Hlo_Pure<"dynamic_conv",
    !con((ins AnyTensor:$lhs, AnyTensor:$rhs, AnyTensor:$padding), Hlo_ConvAttributes)>;

def Hlo_CholeskyOp : Hlo_Pure<"cholesky", (ins AnyTensor:$a, OptionalAttr<BoolAttr>:$lower)> {
  let assemblyFormat = "$a (`,` `lower` `=` $lower^)? attr-dict `:` custom<Uniform>(type($a), type($result))";
}

def Hlo_TriangularSolveOp : Hlo_Pure<"triangular_solve",
    (ins AnyTensor:$a, AnyTensor:$b, BoolAttr:$left_side, BoolAttr:$lower, BoolAttr:$unit_diagonal,
         Hlo_Transpose:$transpose_a)>;

def Hlo_FftOp : Hlo_Pure<"fft", (ins AnyTensor:$operand, Hlo_Fft:$fft_type, Hlo_List:$fft_length),
    "$operand `,` `type` `=` $fft_type `,` `length` `=` custom<List>($fft_length)">;

class Hlo_BatchNorm<string mnemonic>
    : Hlo_Op<mnemonic, (ins Variadic<AnyTensor>:$operands, F32Attr:$epsilon, AxisAttr:$feature_index), "", [Pure]>;
def Hlo_BatchNormGradOp : Hlo_BatchNorm<"batch_norm_grad">;
def Hlo_BatchNormInferenceOp : Hlo_BatchNorm<"batch_norm_inference">;
def Hlo_BatchNormTrainingOp : Hlo_BatchNorm<"batch_norm_training">;

def BatchNorm : Family<"One of the three steps of batch normalization", [
    Hlo_BatchNormGradOp, Hlo_BatchNormInferenceOp, Hlo_BatchNormTrainingOp]>;

#endif
