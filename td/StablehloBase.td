#ifndef METALX_STABLEHLO_BASE_TD
#define METALX_STABLEHLO_BASE_TD

include "InputBase.td"
include "mlir/IR/EnumAttr.td"

def Hlo_Dialect : Dialect {
  let name = "stablehlo";
  let cppNamespace = "::metalx::stablehlo";
  let summary = "The syntax of StableHLO, for hosts that lack the dialect";
  let description = [{
    These definitions parse and print what JAX 0.4.20 and later emit. The specification's constraints on shapes and
    axes are checked by the pass `metalx-verify-input`, so that they also hold in a host with its own dialect.
  }];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute, ::mlir::DialectAsmPrinter &printer) const override;
    void registerAttributesAndTypes();
  }];
}

def Hlo_Token : TypeDef<Hlo_Dialect, "Token"> { let mnemonic = "token"; }

def Hlo_Future : TypeDef<Hlo_Dialect, "Future"> {
  let mnemonic = "future";
  let parameters = (ins ArrayRefParameter<"::mlir::Type">:$types);
  let assemblyFormat = "`<` $types `>`";
}

class Hlo_Enum<string name, list<string> words> : I32EnumAttr<name, name,
    !foreach(i, !range(words), I32EnumAttrCase<words[i], i>)> {
  let cppNamespace = "::metalx::stablehlo";
  let genSpecializedAttr = 0;
}

def Hlo_DirectionEnum : Hlo_Enum<"ComparisonDirection", ["EQ", "NE", "GE", "GT", "LE", "LT"]>;
def Hlo_OrderEnum : Hlo_Enum<"ComparisonType", ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]>;
def Hlo_PrecisionEnum : Hlo_Enum<"Precision", ["DEFAULT", "HIGH", "HIGHEST"]>;
def Hlo_FftEnum : Hlo_Enum<"FftType", ["FFT", "IFFT", "RFFT", "IRFFT"]>;
def Hlo_TransposeEnum : Hlo_Enum<"TransposeKind", ["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]>;
def Hlo_DistributionEnum : Hlo_Enum<"RngDistribution", ["UNIFORM", "NORMAL"]>;
def Hlo_AlgorithmEnum : Hlo_Enum<"RngAlgorithm", ["DEFAULT", "THREE_FRY", "PHILOX"]>;

def Hlo_Direction : EnumAttr<Hlo_Dialect, Hlo_DirectionEnum, "comparison_direction">;
def Hlo_Order : EnumAttr<Hlo_Dialect, Hlo_OrderEnum, "comparison_type">;
def Hlo_Precision : EnumAttr<Hlo_Dialect, Hlo_PrecisionEnum, "precision">;
def Hlo_Fft : EnumAttr<Hlo_Dialect, Hlo_FftEnum, "fft_type">;
def Hlo_Transpose : EnumAttr<Hlo_Dialect, Hlo_TransposeEnum, "transpose">;
def Hlo_Distribution : EnumAttr<Hlo_Dialect, Hlo_DistributionEnum, "rng_distribution">;
def Hlo_Algorithm : EnumAttr<Hlo_Dialect, Hlo_AlgorithmEnum, "rng_algorithm">;

// A field that is empty or zero is not printed.
defvar Hlo_Axes = Input_Axes;
def Hlo_Axis : DefaultValuedParameter<"int64_t", "0">, RustType<"usize">;
def Hlo_Sizes : OptionalArrayRefParameter<"int64_t"> {
  let parser = Input_Axes.parser;
  let printer = Input_Axes.printer;
}

class Hlo_Struct<string name, string keyword> : AttrDef<Hlo_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Hlo_GatherAxes : Hlo_Struct<"GatherAxes", "gather"> {
  let parameters = (ins Hlo_Axes:$offset_dims, Hlo_Axes:$collapsed_slice_dims, Hlo_Axes:$operand_batching_dims,
                        Hlo_Axes:$start_indices_batching_dims, Hlo_Axes:$start_index_map, Hlo_Axis:$index_vector_dim);
}

def Hlo_ScatterAxes : Hlo_Struct<"ScatterAxes", "scatter"> {
  let parameters = (ins Hlo_Axes:$update_window_dims, Hlo_Axes:$inserted_window_dims, Hlo_Axes:$input_batching_dims,
                        Hlo_Axes:$scatter_indices_batching_dims, Hlo_Axes:$scatter_dims_to_operand_dims,
                        Hlo_Axis:$index_vector_dim);
}

def Hlo_DotAxes : Hlo_Struct<"DotAxes", "dot"> {
  let parameters = (ins Hlo_Axes:$lhs_batching_dimensions, Hlo_Axes:$rhs_batching_dimensions,
                        Hlo_Axes:$lhs_contracting_dimensions, Hlo_Axes:$rhs_contracting_dimensions);
}

def Hlo_DotAlgorithm : Hlo_Struct<"DotAlgorithm", "dot_algorithm"> {
  let parameters = (ins "::mlir::Type":$lhs_precision_type, "::mlir::Type":$rhs_precision_type,
                        "::mlir::Type":$accumulation_type, "int64_t":$lhs_component_count,
                        "int64_t":$rhs_component_count, "int64_t":$num_primitive_operations,
                        "bool":$allow_imprecise_accumulation);
}

def Hlo_FactorScaling : Hlo_Struct<"FactorScaling", "tensor_block_scaling_config"> {
  let parameters = (ins "int64_t":$scale_idx, DefaultValuedParameter<"int64_t", "-1">:$zero_idx, Hlo_Sizes:$strides,
                        Hlo_Sizes:$steps, Hlo_Sizes:$block_sizes);
}

def Hlo_FactorSparsity : Hlo_Struct<"FactorSparsity", "tensor_sparsity_config"> {
  let parameters = (ins "int64_t":$num_non_zero, "int64_t":$block_size, "int64_t":$dimension, "int64_t":$stride,
                        "int64_t":$idx);
}

def Hlo_Scaling : Hlo_Struct<"Scaling", "block_scaling_config"> {
  let parameters = (ins OptionalParameter<"FactorScalingAttr">:$lhs, OptionalParameter<"FactorScalingAttr">:$rhs);
}

def Hlo_Sparsity : Hlo_Struct<"Sparsity", "sparsity_config"> {
  let parameters = (ins OptionalParameter<"FactorSparsityAttr">:$lhs, OptionalParameter<"FactorSparsityAttr">:$rhs);
}

def Hlo_Channel : Hlo_Struct<"Channel", "channel_handle"> {
  let parameters = (ins "int64_t":$handle, "int64_t":$type);
}

// Each layout has an entry for each axis: the number of a spatial axis, or minus the letter `b`, `f`, `i` or `o`.
def Hlo_ConvAxes : AttrDef<Hlo_Dialect, "ConvAxes"> {
  let mnemonic = "conv";
  let parameters = (ins ArrayRefParameter<"int64_t">:$input, ArrayRefParameter<"int64_t">:$kernel,
                        ArrayRefParameter<"int64_t">:$output);
  let hasCustomAssemblyFormat = 1;
}

def Hlo_List : Input_List<"Vec<i64>">;
def Hlo_AxisList : Input_List<"Vec<usize>">;
def Hlo_Flags : AnyAttrOf<[DenseBoolArrayAttr, SignlessIntElementsAttr<1>], "list of booleans">, RustType<"Vec<bool>">;
def Hlo_Precisions : TypedArrayAttrBase<Hlo_Precision, "list of precisions">;

// Nothing builds these ops from C++, so they have no builders to compile. `prefix` is the syntax before the types.
class Hlo_Op<string mnemonic, dag inputs, string prefix = "", list<Trait> traits = []>
    : Op<Hlo_Dialect, mnemonic, traits> {
  let arguments = inputs;
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = !if(!empty(prefix), ?, prefix # " attr-dict `:` functional-type(operands, results)");
  let skipDefaultBuilders = 1;
  let builders = [NoBuilder];
}

class Hlo_Pure<string mnemonic, dag inputs, string prefix = ""> : Hlo_Op<mnemonic, inputs, prefix, [Pure]> {
  let results = (outs AnyTensor:$result);
}

#endif
