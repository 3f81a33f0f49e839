#ifndef METALX_INPUT_BASE_TD
#define METALX_INPUT_BASE_TD

include "Views.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// A dialect that keeps each of its attributes as the text that was written. Passes read only that text.
class Input_Dialect<string dialect> : Dialect {
  let name = dialect;
  let cppNamespace = "::metalx::" # dialect;
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type) const override {
      return ::metalx::verbatimAttribute(parser, getNamespace());
    }
  }];
}

// Older JAX writes `dense<1> : tensor<2xi64>` where newer writes `array<i64: 1, 1>`.
class Input_List<string type>
    : AnyAttrOf<[DenseI64ArrayAttr, I64ElementsAttr], "list of 64-bit integers">, RustType<type>;

// A field of a struct that lists axes. One that is empty is not printed.
def Input_Axes : OptionalArrayRefParameter<"int64_t">, RustType<"Vec<usize>"> {
  let parser = "::metalx::parseAxes($_parser)";
  let printer = "::metalx::printAxes($_printer, $_self)";
}

#endif
