// Control flow on tensors.
//
// These ops are not `scf`'s, because what they carry comes to be updated in place. Upstream's patterns forward and merge
// carried values, which is right for values and wrong for memory.
#ifndef METALX_CONTROL_TD
#define METALX_CONTROL_TD

include "MetalxBase.td"

def Metalx_Flag : Type<0DTensorOf<[I1]>.predicate, "tensor<i1>", "::mlir::RankedTensorType">,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI1Type())">;

class Metalx_ControlOp<string mnemonic, dag own> : Metalx_TensorOp<mnemonic, !con(own, Metalx_Placement)>;

def Metalx_ForOp : Metalx_ControlOp<"for", (ins Metalx_Count:$trips, Variadic<Metalx_Tensor>:$inits)> {
  let summary = "A loop over tensors whose number of trips is known";
  let description = [{
    The body gets the number of the trip, from 0, and then the carried tensors. Its `metalx.carry` gives their next
    values.
  }];
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $trips (`carrying` $inits^ `:` type($inits))? `` custom<SameTypes>(ref(type($inits)), type($results))
    attr-dict-with-keyword custom<Body>($body)
  }];
}

def Metalx_WhileOp : Metalx_ControlOp<"while", (ins Variadic<Metalx_Tensor>:$inits)> {
  let summary = "A loop over tensors that goes on while its test holds";
  let description = [{
    Both regions get the carried tensors. The test ends with a `metalx.condition`, and the body with a `metalx.carry`
    of their next values.
  }];
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`carrying` $inits^ `:` type($inits))? `` custom<SameTypes>(ref(type($inits)), type($results))
    attr-dict-with-keyword custom<Body>($test) `do` custom<Body>($body)
  }];
}

def Metalx_IfOp : Metalx_ControlOp<"if", (ins Metalx_Flag:$flag)> {
  let summary = "The tensors of one of two branches, each of which ends with a `metalx.carry`";
  let regions = (region SizedRegion<1>:$then_branch, SizedRegion<1>:$else_branch);
  let assemblyFormat = "$flag (`->` type($results)^)? attr-dict-with-keyword $then_branch `else` $else_branch";
}

def Metalx_CarryOp : Metalx_Op<"carry", [Pure, Terminator, ParentOneOf<["ForOp", "WhileOp", "IfOp"]>]> {
  let summary = "Ends the body of a loop with the next values of what it carries, or a branch with its results";
  let description = [{
    Once memory is planned, each value lies where the op's result of the same position does. Those at the positions in
    `swaps` do not, and the host exchanges the two buffers here.
  }];
  let arguments = (ins Variadic<Metalx_Tensor>:$values, EmptyIfAbsent<AxesAttr>:$swaps);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
  let hasVerifier = 1;
}

def Metalx_ConditionOp : Metalx_Op<"condition", [Pure, Terminator, HasParent<"WhileOp">]> {
  let summary = "Ends the test of a `metalx.while` with whether the loop goes on";
  let arguments = (ins Metalx_Flag:$flag);
  let assemblyFormat = "$flag attr-dict";
}

#endif
