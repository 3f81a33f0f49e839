// The ops of the metalx dialect.
#pragma once

#include "Syntax.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

namespace metalx {

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

/// The effects of a loop-level op, a loop or a branch, apart from those of the ops inside it.
void addTensorEffects(Operation *op, Effects &effects);

/// Fails if `op` has an attribute that neither it declares nor a dialect claims with its prefix.
LogicalResult verifyDeclaredAttributes(Operation *op);

template <typename Concrete> struct DeclaredAttributesOnly : OpTrait::TraitBase<Concrete, DeclaredAttributesOnly> {
  static LogicalResult verifyTrait(Operation *op) { return verifyDeclaredAttributes(op); }
};

} // namespace metalx

#include "Metalx.dialect.h.inc"
#include "Metalx.enum.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Metalx.attrdef.h.inc"
#define GET_OP_CLASSES
#include "Metalx.op.h.inc"
