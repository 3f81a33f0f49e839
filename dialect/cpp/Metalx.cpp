// The generated ops of the metalx dialect, and the directives of their assembly formats.
#include "Metalx.h"
#include "llvm/ADT/TypeSwitch.h"

namespace metalx {

/// `[%i * 4 + %j, %k]`.
static ParseResult parseIndices(OpAsmParser &parser, AffineMapAttr &map, Operands &indices) {
  NamedAttrList unused;
  Attribute parsed;
  if (parser.parseAffineMapOfSSAIds(indices, parsed, "map", unused))
    return failure();
  map = cast<AffineMapAttr>(parsed);
  return success();
}

static void printIndices(OpAsmPrinter &printer, Operation *, AffineMapAttr map, OperandRange indices) {
  printer << '[';
  printer.printAffineMapOfSSAIds(map, indices);
  printer << ']';
}

/// Nothing: `copies` are `types` again.
static ParseResult parseSameTypes(OpAsmParser &, ArrayRef<Type> types, SmallVectorImpl<Type> &copies) {
  llvm::append_range(copies, types);
  return success();
}

static void printSameTypes(OpAsmPrinter &, Operation *, TypeRange, TypeRange) {}

/// An array of strings, printed one to a line.
static ParseResult parseLines(OpAsmParser &parser, ArrayAttr &lines) { return parser.parseAttribute(lines); }

static void printLines(OpAsmPrinter &printer, Operation *, ArrayAttr lines) {
  printer << '[';
  printer.increaseIndent();
  llvm::interleave(
      lines,
      [&](Attribute line) {
        printer.printNewline();
        printer.printAttributeWithoutType(line);
      },
      [&] { printer << ','; });
  printer.decreaseIndent();
  printer.printNewline();
  printer << ']';
}

void addTensorEffects(Operation *op, Effects &effects) {
  // A team's first op sets its grid, and its attributes were chosen for the ops that it has. None may go.
  if (op->getParentOfType<TeamOp>()) {
    effects.emplace_back(MemoryEffects::Write::get());
    return;
  }
  // An op that allocates is erased if it is unused, but never merged with an equal one.
  if (op->getInherentAttr("owned").value_or(Attribute()))
    for (OpResult result : op->getResults())
      effects.emplace_back(MemoryEffects::Allocate::get(), result);
}

} // namespace metalx

#include "Metalx.dialect.cpp.inc"
#include "Metalx.enum.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Metalx.attrdef.cpp.inc"
#define GET_OP_CLASSES
#include "Metalx.op.cpp.inc"

void metalx::MetalxDialect::initialize() {
#define GET_ATTRDEF_LIST
  addAttributes<
#include "Metalx.attrdef.cpp.inc"
      >();
#define GET_OP_LIST
  addOperations<
#include "Metalx.op.cpp.inc"
      >();
}
