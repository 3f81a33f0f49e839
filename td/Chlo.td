include "InputBase.td"

def Chlo_Dialect : Input_Dialect<"chlo"> {
  let summary = "The syntax of CHLO, the ops that clients use beside StableHLO";
}

class Chlo_Op<string mnemonic, dag inputs, string format = ""> : Op<Chlo_Dialect, mnemonic, [Pure]> {
  let arguments = inputs;
  let results = (outs AnyTensor:$result);
  let assemblyFormat = !if(!empty(format), ?, format);
  let skipDefaultBuilders = 1;
  let builders = [NoBuilder];
}

class Chlo_Unary<string mnemonic> : Chlo_Op<mnemonic, (ins AnyTensor:$operand),
    "$operand attr-dict `:` type($operand) `->` type($result)">;
class Chlo_Binary<string mnemonic> : Chlo_Op<mnemonic, (ins AnyTensor:$lhs, AnyTensor:$rhs),
    "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)">;
class Chlo_Broadcasting<string mnemonic, dag attributes = (ins)> : Chlo_Op<mnemonic,
    !con((ins AnyTensor:$lhs, AnyTensor:$rhs, OptionalAttr<VerbatimAttr<"Vec<usize>">>:$broadcast_dimensions),
         attributes),
    "operands attr-dict `:` functional-type(operands, results)">;

def Chlo_AsinAcosKernelOp : Chlo_Unary<"_asin_acos_kernel">;
def Chlo_AcosOp : Chlo_Unary<"acos">;
def Chlo_AcoshOp : Chlo_Unary<"acosh">;
def Chlo_AsinOp : Chlo_Unary<"asin">;
def Chlo_AsinhOp : Chlo_Unary<"asinh">;
def Chlo_AtanOp : Chlo_Unary<"atan">;
def Chlo_AtanhOp : Chlo_Unary<"atanh">;
def Chlo_BesselI1eOp : Chlo_Unary<"bessel_i1e">;
def Chlo_ConjOp : Chlo_Unary<"conj">;
def Chlo_CoshOp : Chlo_Unary<"cosh">;
def Chlo_DigammaOp : Chlo_Unary<"digamma">;
def Chlo_ErfOp : Chlo_Unary<"erf">;
def Chlo_ErfInvOp : Chlo_Unary<"erf_inv">;
def Chlo_ErfcOp : Chlo_Unary<"erfc">;
def Chlo_IsInfOp : Chlo_Unary<"is_inf">;
def Chlo_IsNegInfOp : Chlo_Unary<"is_neg_inf">;
def Chlo_IsPosInfOp : Chlo_Unary<"is_pos_inf">;
def Chlo_LgammaOp : Chlo_Unary<"lgamma">;
def Chlo_SinhOp : Chlo_Unary<"sinh">;
def Chlo_SquareOp : Chlo_Unary<"square">;
def Chlo_TanOp : Chlo_Unary<"tan">;

def Chlo_MulhiOp : Chlo_Binary<"mulhi">;
def Chlo_NextAfterOp : Chlo_Binary<"next_after">;
def Chlo_PolygammaOp : Chlo_Binary<"polygamma">;
def Chlo_ZetaOp : Chlo_Binary<"zeta">;

def Chlo_BroadcastAddOp : Chlo_Broadcasting<"broadcast_add">;
def Chlo_BroadcastAndOp : Chlo_Broadcasting<"broadcast_and">;
def Chlo_BroadcastAtan2Op : Chlo_Broadcasting<"broadcast_atan2">;
def Chlo_BroadcastComplexOp : Chlo_Broadcasting<"broadcast_complex">;
def Chlo_BroadcastDivideOp : Chlo_Broadcasting<"broadcast_divide">;
def Chlo_BroadcastMaximumOp : Chlo_Broadcasting<"broadcast_maximum">;
def Chlo_BroadcastMinimumOp : Chlo_Broadcasting<"broadcast_minimum">;
def Chlo_BroadcastMultiplyOp : Chlo_Broadcasting<"broadcast_multiply">;
def Chlo_BroadcastNextAfterOp : Chlo_Broadcasting<"broadcast_next_after">;
def Chlo_BroadcastOrOp : Chlo_Broadcasting<"broadcast_or">;
def Chlo_BroadcastPolygammaOp : Chlo_Broadcasting<"broadcast_polygamma">;
def Chlo_BroadcastPowerOp : Chlo_Broadcasting<"broadcast_power">;
def Chlo_BroadcastRemainderOp : Chlo_Broadcasting<"broadcast_remainder">;
def Chlo_BroadcastShiftLeftOp : Chlo_Broadcasting<"broadcast_shift_left">;
def Chlo_BroadcastShiftRightArithmeticOp : Chlo_Broadcasting<"broadcast_shift_right_arithmetic">;
def Chlo_BroadcastShiftRightLogicalOp : Chlo_Broadcasting<"broadcast_shift_right_logical">;
def Chlo_BroadcastSubtractOp : Chlo_Broadcasting<"broadcast_subtract">;
def Chlo_BroadcastXorOp : Chlo_Broadcasting<"broadcast_xor">;
def Chlo_BroadcastZetaOp : Chlo_Broadcasting<"broadcast_zeta">;

def Chlo_BroadcastCompareOp : Chlo_Broadcasting<"broadcast_compare",
    (ins VerbatimAttr<"ops::stablehlo::ComparisonDirection">:$comparison_direction,
         OptionalAttr<VerbatimAttr<"ops::stablehlo::ComparisonType">>:$compare_type)>;

def Chlo_BroadcastSelectOp : Chlo_Op<"broadcast_select", (ins AnyTensor:$pred, AnyTensor:$on_true, AnyTensor:$on_false),
    "operands attr-dict `:` functional-type(operands, results)">;

def Chlo_ConstantOp : Chlo_Op<"constant", (ins ElementsAttr:$value),
    "attr-dict $value `` custom<TypeOf>(ref($value), type($result))">;

def Chlo_ConstantLikeOp : Chlo_Op<"constant_like", (ins AnyAttr:$value, AnyTensor:$operand)>;

// Only Rust reads this: the dialect keeps the attribute as text.
def Chlo_RaggedDotAxes : AttrDef<Chlo_Dialect, "RaggedDotAxes"> {
  let mnemonic = "ragged_dot";
  let assemblyFormat = "`<` struct(params) `>`";
  let parameters = (ins Input_Axes:$lhs_batching_dimensions, Input_Axes:$rhs_batching_dimensions,
                        Input_Axes:$lhs_contracting_dimensions, Input_Axes:$rhs_contracting_dimensions,
                        Input_Axes:$lhs_ragged_dimensions, Input_Axes:$rhs_group_dimensions);
}

def Chlo_RaggedDotOp : Chlo_Op<"ragged_dot",
    (ins AnyTensor:$lhs, AnyTensor:$rhs, AnyTensor:$group_sizes,
         VerbatimAttr<"RaggedDotAxes">:$ragged_dot_dimension_numbers, OptionalAttr<ArrayAttr>:$precision_config)>;

def Chlo_TopKOp : Chlo_Op<"top_k", (ins AnyTensor:$operand, I64Attr:$k, OptionalAttr<BoolAttr>:$is_stable), [{
    `(` $operand `,` `k` `=` $k (`,` `is_stable` `=` $is_stable^)? `)` attr-dict
    `:` type($operand) `->` `(` type($values) `,` type($indices) `)`
  }]> {
  let results = (outs AnyTensor:$values, AnyTensor:$indices);
}

def Chlo_ScanOp : Op<Chlo_Dialect, "scan", [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let arguments = (ins Variadic<AnyTensor>:$inputs, Variadic<AnyTensor>:$inits, I64Attr:$dimension,
                       OptionalAttr<I64Attr>:$scan_dim_size, OptionalAttr<BoolAttr>:$is_reverse,
                       OptionalAttr<BoolAttr>:$is_associative, OptionalAttr<DenseI32ArrayAttr>:$resultSegmentSizes);
  let results = (outs Variadic<AnyTensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)` `inits` `(` $inits `)` `dimension` `=` $dimension attr-dict-with-keyword $body
    `:` functional-type(operands, results)
  }];
}

def Broadcasting : Family<"An op whose two operands are first broadcast to one shape", [
    Chlo_BroadcastAddOp, Chlo_BroadcastAndOp, Chlo_BroadcastAtan2Op, Chlo_BroadcastCompareOp, Chlo_BroadcastComplexOp,
    Chlo_BroadcastDivideOp, Chlo_BroadcastMaximumOp, Chlo_BroadcastMinimumOp, Chlo_BroadcastMultiplyOp,
    Chlo_BroadcastNextAfterOp, Chlo_BroadcastOrOp, Chlo_BroadcastPolygammaOp, Chlo_BroadcastPowerOp,
    Chlo_BroadcastRemainderOp, Chlo_BroadcastShiftLeftOp, Chlo_BroadcastShiftRightArithmeticOp,
    Chlo_BroadcastShiftRightLogicalOp, Chlo_BroadcastSubtractOp, Chlo_BroadcastXorOp, Chlo_BroadcastZetaOp]>;
