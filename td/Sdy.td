include "InputBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Sdy_Dialect : Input_Dialect<"sdy"> {
  let summary = "The syntax of Shardy's annotations, which mean nothing on one device";
}

class Sdy_Op<string mnemonic, list<Trait> traits = []> : Op<Sdy_Dialect, mnemonic, traits>;

def Sdy_MeshOp : Sdy_Op<"mesh", [Symbol]> {
  let arguments = (ins SymbolNameAttr:$sym_name, AnyAttr:$mesh);
  let assemblyFormat = [{ $sym_name `=` custom<Sharding>($mesh, "\"mesh\"") attr-dict }];
}

class Sdy_Annotation<string mnemonic> : Sdy_Op<mnemonic, [Pure, AllTypesMatch<["input", "result"]>]> {
  let arguments = (ins AnyType:$input, AnyAttr:$sharding);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{ $input custom<Sharding>($sharding, "\"sharding\"") attr-dict `:` type($result) }];
}
def Sdy_ReshardOp : Sdy_Annotation<"reshard">;
def Sdy_ShardingConstraintOp : Sdy_Annotation<"sharding_constraint">;

def Sdy_ShardingGroupOp : Sdy_Op<"sharding_group"> {
  let arguments = (ins AnyType:$input, I64Attr:$group_id);
  let assemblyFormat = "$input `group_id` `=` $group_id attr-dict `:` type($input)";
}

def Sdy_ManualComputationOp : Sdy_Op<"manual_computation", [IsolatedFromAbove, RecursiveMemoryEffects]> {
  let arguments = (ins Variadic<AnyType>:$tensors, AnyAttr:$in_shardings, AnyAttr:$out_shardings, AnyAttr:$manual_axes);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $tensors `)` `in_shardings` `=` custom<Sharding>($in_shardings, "\"sharding_per_value\"")
    `out_shardings` `=` custom<Sharding>($out_shardings, "\"sharding_per_value\"")
    `manual_axes` `=` custom<Sharding>($manual_axes, "\"manual_axes\"")
    custom<Body>($body) attr-dict `:` functional-type($tensors, $results)
  }];
}

def Sdy_ConstantOp : Sdy_Op<"constant", [Pure]> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "attr-dict $value `` custom<TypeOf>(ref($value), type($result))";
}

// Shardy's own passes write these ops, so they come from a host that has the dialect. Here they need only a name.
class Sdy_Named<string mnemonic> : Sdy_Op<mnemonic> {
  let arguments = (ins Variadic<AnyType>:$operands);
  let results = (outs Variadic<AnyType>:$results);
  let skipDefaultBuilders = 1;
  let builders = [NoBuilder];
}
def Sdy_AllGatherOp : Sdy_Named<"all_gather">;
def Sdy_AllReduceOp : Sdy_Named<"all_reduce">;
def Sdy_AllSliceOp : Sdy_Named<"all_slice">;
def Sdy_AllToAllOp : Sdy_Named<"all_to_all">;
def Sdy_CollectivePermuteOp : Sdy_Named<"collective_permute">;
def Sdy_DataFlowEdgeOp : Sdy_Named<"data_flow_edge">;
def Sdy_PropagationBarrierOp : Sdy_Named<"propagation_barrier">;
def Sdy_ReduceScatterOp : Sdy_Named<"reduce_scatter">;
def Sdy_ReplicatedToUnreducedOp : Sdy_Named<"replicated_to_unreduced">;
def Sdy_ShardedToUnreducedOp : Sdy_Named<"sharded_to_unreduced">;
def Sdy_NamedComputationOp : Sdy_Named<"named_computation"> { let regions = (region SizedRegion<1>:$body); }

def Placement : Family<"An op that only says or changes on which devices a value lies", [
    Sdy_AllGatherOp, Sdy_AllReduceOp, Sdy_AllSliceOp, Sdy_AllToAllOp, Sdy_CollectivePermuteOp, Sdy_DataFlowEdgeOp,
    Sdy_PropagationBarrierOp, Sdy_ReduceScatterOp, Sdy_ReplicatedToUnreducedOp, Sdy_ReshardOp, Sdy_ShardedToUnreducedOp,
    Sdy_ShardingConstraintOp, Sdy_ShardingGroupOp]>;

def Sdy_ReturnOp : Sdy_Op<"return", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
