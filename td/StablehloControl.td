#ifndef METALX_STABLEHLO_CONTROL_TD
#define METALX_STABLEHLO_CONTROL_TD

include "StablehloBase.td"

// Ops with regions.

class Hlo_Nested<string mnemonic, dag attributes, dag bodies = (region SizedRegion<1>:$body)>
    : Hlo_Op<mnemonic, !con((ins Variadic<AnyType>:$operands), attributes), "", [RecursiveMemoryEffects]> {
  let regions = bodies;
}

def Hlo_ReturnOp : Hlo_Op<"return", (ins Variadic<AnyType>:$values), "", [Pure, Terminator]> {
  let results = (outs);
  let assemblyFormat = "$values attr-dict (`:` type($values)^)?";
}

def Hlo_IfOp : Hlo_Nested<"if", (ins), (region SizedRegion<1>:$true_branch, SizedRegion<1>:$false_branch)>;
def Hlo_CaseOp : Hlo_Nested<"case", (ins), (region VariadicRegion<SizedRegion<1>>:$branches)>;

def Hlo_WhileOp : Hlo_Nested<"while", (ins), (region SizedRegion<1>:$cond, SizedRegion<1>:$body)> {
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Hlo_ReduceOp : Hlo_Nested<"reduce", (ins Hlo_AxisList:$dimensions)> {
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Hlo_MapOp : Hlo_Nested<"map", (ins Hlo_AxisList:$dimensions)>;
def Hlo_SortOp : Hlo_Nested<"sort", (ins OptionalAttr<I64Attr>:$dimension, OptionalAttr<BoolAttr>:$is_stable)>;

def Hlo_ReduceWindowOp : Hlo_Nested<"reduce_window",
    (ins Hlo_List:$window_dimensions, OptionalAttr<Hlo_List>:$window_strides, OptionalAttr<Hlo_List>:$base_dilations,
         OptionalAttr<Hlo_List>:$window_dilations, OptionalAttr<I64ElementsAttr>:$padding)>;

def Hlo_ScatterOp : Hlo_Nested<"scatter",
    (ins Hlo_ScatterAxes:$scatter_dimension_numbers, OptionalAttr<BoolAttr>:$indices_are_sorted,
         OptionalAttr<BoolAttr>:$unique_indices)>;

def Hlo_SelectAndScatterOp : Hlo_Nested<"select_and_scatter",
    (ins OptionalAttr<Hlo_List>:$window_dimensions, OptionalAttr<Hlo_List>:$window_strides,
         OptionalAttr<I64ElementsAttr>:$padding),
    (region SizedRegion<1>:$select, SizedRegion<1>:$scatter)>;

// Calls.

def Hlo_CompositeOp : Hlo_Op<"composite",
    (ins Variadic<AnyType>:$inputs, StrAttr:$name, OptionalAttr<DictionaryAttr>:$composite_attributes,
         FlatSymbolRefAttr:$decomposition, OptionalAttr<I32Attr>:$version),
    "$name operands (` ` `(` $composite_regions^ `)`)?"> {
  let regions = (region VariadicRegion<AnyRegion>:$composite_regions);
}

def Hlo_CustomCallOp : Hlo_Op<"custom_call",
    (ins Variadic<AnyType>:$inputs, StrAttr:$call_target_name, OptionalAttr<BoolAttr>:$has_side_effect,
         OptionalAttr<AnyAttr>:$backend_config, OptionalAttr<I32Attr>:$api_version,
         OptionalAttr<ArrayAttr>:$called_computations, OptionalAttr<ArrayAttr>:$operand_layouts,
         OptionalAttr<ArrayAttr>:$result_layouts, OptionalAttr<ArrayAttr>:$output_operand_aliases,
         OptionalAttr<ArrayAttr>:$result_tilings),
    "custom<Target>($call_target_name) `(` $inputs `)`", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]>;

// Tuples and tokens.

def Hlo_TupleOp : Hlo_Op<"tuple", (ins Variadic<AnyType>:$val), "", [Pure]> {
  let results = (outs AnyTuple:$result);
  let assemblyFormat = "$val attr-dict `:` custom<TupleTypes>(type($val), type($result))";
}

def Hlo_GetTupleElementOp : Hlo_Op<"get_tuple_element", (ins AnyTuple:$operand, I32Attr:$index),
    "$operand `[` $index `]`", [Pure]>;

def Hlo_OptimizationBarrierOp : Hlo_Op<"optimization_barrier", (ins Variadic<AnyType>:$operands), "", [Pure]> {
  let assemblyFormat = "attr-dict ($operands^ `:` custom<Pairwise>(type($operands), type($results))):(`(` `)`)?";
}

class Hlo_Nullary<string mnemonic> : Hlo_Op<mnemonic, (ins), "", [Pure]> {
  let results = (outs AnyType:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}
def Hlo_CreateTokenOp : Hlo_Nullary<"create_token">;

def Hlo_AfterAllOp : Hlo_Op<"after_all", (ins Variadic<AnyType>:$inputs), "", [Pure]> {
  let results = (outs AnyType:$result);
  let assemblyFormat = "$inputs attr-dict `:` custom<AllUniform>(ref($inputs), type($inputs), type($result))";
}

// Other processes and the host.

def Hlo_PartitionIdOp : Hlo_Nullary<"partition_id">;
def Hlo_ReplicaIdOp : Hlo_Nullary<"replica_id">;

class Hlo_Transfer<string mnemonic, dag attributes> : Hlo_Op<mnemonic, !con((ins Variadic<AnyType>:$operands), attributes)>;
def Hlo_InfeedOp : Hlo_Transfer<"infeed", (ins OptionalAttr<StrAttr>:$infeed_config, OptionalAttr<ArrayAttr>:$layout)>;
def Hlo_OutfeedOp : Hlo_Transfer<"outfeed", (ins OptionalAttr<StrAttr>:$outfeed_config)>;

class Hlo_Message<string mnemonic> : Hlo_Transfer<mnemonic,
    (ins Hlo_Channel:$channel_handle, OptionalAttr<BoolAttr>:$is_host_transfer,
         OptionalAttr<I64ElementsAttr>:$source_target_pairs)>;
def Hlo_RecvOp : Hlo_Message<"recv">;
def Hlo_SendOp : Hlo_Message<"send">;

def Hlo_CollectivePermuteOp : Hlo_Transfer<"collective_permute",
    (ins I64ElementsAttr:$source_target_pairs, OptionalAttr<Hlo_Channel>:$channel_handle)>;

class Hlo_Collective<string mnemonic, dag attributes = (ins)> : Hlo_Transfer<mnemonic,
    !con((ins AnyAttr:$replica_groups, OptionalAttr<Hlo_Channel>:$channel_handle, UnitAttr:$use_global_device_ids),
         attributes)>;
def Hlo_AllGatherOp : Hlo_Collective<"all_gather", (ins AxisAttr:$all_gather_dim)>;
def Hlo_AllToAllOp : Hlo_Collective<"all_to_all",
    (ins AxisAttr:$split_dimension, AxisAttr:$concat_dimension, I64Attr:$split_count)>;
def Hlo_CollectiveBroadcastOp : Hlo_Collective<"collective_broadcast", (ins UnitAttr:$has_dynamic_root)>;
def Hlo_CrossReplicaSumOp : Hlo_Collective<"cross-replica-sum">;

let regions = (region SizedRegion<1>:$computation) in {
  def Hlo_AllReduceOp : Hlo_Collective<"all_reduce">;
  def Hlo_CollectiveReduceOp : Hlo_Collective<"collective_reduce", (ins UnitAttr:$has_dynamic_root)>;
  def Hlo_ReduceScatterOp : Hlo_Collective<"reduce_scatter", (ins AxisAttr:$scatter_dimension)>;
  def Hlo_AsyncStartOp : Hlo_Transfer<"async_start", (ins)>;
}
def Hlo_AsyncDoneOp : Hlo_Transfer<"async_done", (ins)>;

def Collective : Family<"An op among devices that gives one result for each operand", [
    Hlo_AllGatherOp, Hlo_AllReduceOp, Hlo_AllToAllOp, Hlo_CollectiveBroadcastOp, Hlo_CollectiveReduceOp,
    Hlo_CrossReplicaSumOp, Hlo_ReduceScatterOp]>;

def Message : Family<"A transfer over a channel", [
    Hlo_RecvOp, Hlo_SendOp]>;

#endif
