// Records that only the generator of the Rust views reads: see `dialect/generator/`.
#ifndef METALX_VIEWS_TD
#define METALX_VIEWS_TD

include "mlir/IR/OpBase.td"

// Mixed into an attribute or a struct's parameter, this names its type in Rust where the one that follows from its
// storage says too little: `Vec<usize>` for integers that are axes.
class RustType<string type> { string rustType = type; }

// A view of any of several ops. It has the accessors that all of them have in common.
class Family<string what, list<Op> ops> {
  string summary = what;
  list<Op> members = ops;
}

// An attribute that lies on an op which does not declare it. In Rust it is a constant of `ops::annotations`, named
// after the record. The metalx dialect verifies those whose key starts with "metalx.", and refuses any other such key.
class Annotation<string name, Attr kind, string what> {
  string key = name;
  Attr attribute = kind;
  string summary = what;
}

// A string that is one of a few words. In Rust it is an enum.
class Keyword<string name, list<string> choices> : StringBasedAttr<
    And<[CPred<"::llvm::isa<::mlir::StringAttr>($_self)">,
         Or<!foreach(word, choices, CPred<"::llvm::cast<::mlir::StringAttr>($_self).getValue() == \"" # word # "\"">)>]>,
    "one of " # !interleave(choices, ", ")> {
  string className = name;
  list<string> words = choices;
}

// ODS wants one builder of an op that skips the default ones. It only declares a builder whose body is empty, which
// would leave an undefined symbol.
def NoBuilder : OpBuilder<(ins), [{ llvm_unreachable("ops are built in Rust"); }]>;

// An integer that is an axis or another position, and so is not negative.
def AxisAttr : SignlessIntegerAttrBase<I64, "64-bit signless integer attribute">, RustType<"usize"> {
  let returnType = "uint64_t";
  let convertFromStorage = "$_self.getValue().getZExtValue()";
}

// A list of axes or other positions.
def AxesAttr : DenseArrayAttrBase<"DenseI64ArrayAttr", "int64_t", "i64">, RustType<"Vec<usize>">;

// An attribute that its dialect keeps as text, and that Rust reads as `type`.
class VerbatimAttr<string type> : Attr<CPred<"true">, "any attribute">, RustType<type> {
  let storageType = "::mlir::Attribute";
  let returnType = "::mlir::Attribute";
  let convertFromStorage = "$_self";
}

#endif
