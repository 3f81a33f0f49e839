#ifndef METALX_BASE_TD
#define METALX_BASE_TD

include "Views.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Metalx_Dialect : Dialect {
  let name = "metalx";
  let cppNamespace = "::metalx";
  let summary = "Tensors as functions of their indices, and the Metal kernels that compute them";
  let description = [{
    The dialect has three levels. Loop-level ops compute tensors, and say for each index what lies there. Host ops
    name buffers and launch kernels. GPU ops are what one thread does. Scalar arithmetic at every level is upstream
    `arith`, `math` and `complex`. Control flow on tensors is `metalx.for`, `metalx.while` and `metalx.if`; that of the
    host and of scalars is upstream `scf`. Integers are signless.

    An index list such as `[%i * 4 + %j, %k floordiv 2]` is an affine map of its `index` operands.

    Loop-level ops, loops and branches have these attributes in common. The place stage sets them.

    | Attribute | Meaning |
    |---|---|
    | `axes` | In a team with `instances`: the axis of the op's domain that each coordinate of the instance fixes. Without it, every instance does all of the op. |
    | `result_axes` | Likewise the axes of each result, of which an instance then has only its slice. |
    | `apart` | Why the op was not fused, or did not join the kernel before it. Only `metalx explain` reads it. |
    | `owned` | Loop-level ops only. A result will be updated in place or handed out, so it needs memory of its own: the op allocates, and is never merged with an equal one. |
    | `prologue` | Loop-level ops only. In a team that is the whole grid, each threadgroup runs the op by itself, before the others. |

    A team, and each op in it, has been scheduled. It has the effect of a write, so that it stays where it is.
  }];
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
}

// A misspelt attribute would otherwise be kept, and ignored.
def DeclaredAttributesOnly : NativeOpTrait<"DeclaredAttributesOnly"> { let cppNamespace = "::metalx"; }

// Nothing builds these ops from C++, so they have no builders to compile.
class Metalx_Op<string mnemonic, list<Trait> traits = []>
    : Op<Metalx_Dialect, mnemonic, traits # [DeclaredAttributesOnly]> {
  let skipDefaultBuilders = 1;
  let builders = [NoBuilder];
}

// An attribute with named fields. In Rust it is a struct of the same name.
class Metalx_Struct<string name, string keyword> : AttrDef<Metalx_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

// A field of such an attribute, and one that is a list in square brackets.
class Field<string type, string what> : AttrOrTypeParameter<type, what>;
class ListField<string type, string what> : ArrayRefParameter<type, what> {
  let parser = "::metalx::parseList<" # type # ">($_parser)";
  let printer = "::metalx::printList($_printer, $_self)";
}

class EmptyIfAbsent<Attr items> : DefaultValuedOptionalAttr<items, "{}">;
def Metalx_Count : ConfinedAttr<I64Attr, [IntNonNegative]>;

def Metalx_Tensor : StaticShapeTensorOf<[AnyType]>;
// Rank 1. The memory space is the string "device", "constant", "threadgroup" or "thread".
def Metalx_Memory : MemRefRankOf<[AnyType], [1]>;

// What the place stage records on the ops of a team. The dialect's description says what each means.
defvar Metalx_Placement = (ins EmptyIfAbsent<AxesAttr>:$axes,
                               EmptyIfAbsent<TypedArrayAttrBase<AxesAttr, "list of lists of axes">>:$result_axes,
                               OptionalAttr<StrAttr>:$apart);

// An op that computes tensors with regions. Its own effects are those that `owned` and being in a team give it.
class Metalx_TensorOp<string mnemonic, dag inputs>
    : Metalx_Op<mnemonic, [RecursiveMemoryEffects, MemoryEffectsOpInterface]> {
  let arguments = inputs;
  let results = (outs Variadic<Metalx_Tensor>:$results);
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{ void getEffects(::metalx::Effects &effects) { addTensorEffects(*this, effects); } }];
}

def Metalx_YieldOp : Metalx_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "Ends a region with its values";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Metalx_IndexOp : Metalx_Op<"index", [Pure]> {
  let summary = "The value of one index expression";
  let arguments = (ins AffineMapAttr:$map, Variadic<Index>:$indices);
  let results = (outs Index:$result);
  let assemblyFormat = "custom<Indices>($map, $indices) attr-dict";
  let hasVerifier = 1;
}

def Metalx_WithinOp : Metalx_Op<"within", [Pure]> {
  let summary = "Whether each index expression is at least 0 and below its size";
  let arguments = (ins AffineMapAttr:$map, Variadic<Index>:$indices, DenseI64ArrayAttr:$sizes);
  let results = (outs I1:$result);
  let assemblyFormat = "custom<Indices>($map, $indices) `of` $sizes attr-dict";
  let hasVerifier = 1;
}

def Metalx_ClampOp : Metalx_Op<"clamp", [Pure]> {
  let summary = "A signed integer as an index: the nearest value from `low` to `high`, both included";
  let description = [{ This is how data enters index arithmetic, so every index has a known range. }];
  let arguments = (ins AnyTypeOf<[I32, I64]>:$value, I64Attr:$low, I64Attr:$high);
  let results = (outs Index:$result);
  let assemblyFormat = "$value `from` $low `to` $high attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Metalx_SeedOp : Metalx_Op<"seed", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "32 bits that differ each time the op runs";
  let results = (outs 0DTensorOf<[I32, UI32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

#endif
