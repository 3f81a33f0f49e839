// What the Rust layer needs for rewriting and the C API lacks.

#include "mlir/CAPI/IR.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/Operation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

extern "C" {

// Takes an op out of the IR and out of its operands' use lists, but leaves its memory valid.
void metalxOperationRetire(MlirOperation op) {
  if (unwrap(op)->getBlock())
    unwrap(op)->remove();
  unwrap(op)->dropAllReferences();
}

void metalxOperationFree(MlirOperation op) {
  unwrap(op)->dropAllDefinedValueUses();
  unwrap(op)->destroy();
}

// Removes an argument but leaves its memory valid, in a new block that the caller destroys. MLIR frees an argument that
// it erases, so it is given a stand-in to erase.
MlirBlock metalxBlockRetireArgument(MlirBlock handle, unsigned position) {
  Block *block = unwrap(handle), *keeper = new Block;
  BlockArgument &argument = block->getArguments()[position];
  keeper->addArgument(argument.getType(), argument.getLoc());
  std::swap(argument, keeper->getArguments().front());
  block->eraseArgument(position);
  return wrap(keeper);
}

MlirOperation metalxOperationCloneWithoutRegions(MlirOperation op) { return wrap(unwrap(op)->cloneWithoutRegions()); }

MlirAttribute metalxOperationAttributes(MlirOperation op) { return wrap(unwrap(op)->getAttrDictionary()); }

// MLIR knows nothing of an op that a host has left unregistered, so the input dialects are judged by name.
static bool isPureByName(Operation *op) {
  auto [dialect, name] = op->getName().getStringRef().split('.');
  auto isPure = [](Operation &inner) {
    return inner.isRegistered() ? isMemoryEffectFree(&inner) : isPureByName(&inner);
  };
  return (dialect == "stablehlo" || dialect == "chlo") &&
         !llvm::is_contained({"composite", "custom_call", "infeed", "outfeed", "recv", "send"}, name) &&
         llvm::all_of(op->getRegions(), [&](Region &region) { return llvm::all_of(region.getOps(), isPure); });
}

bool metalxOperationIsDead(MlirOperation handle) {
  Operation *op = unwrap(handle);
  return op->isRegistered() ? isOpTriviallyDead(op) : op->getNumResults() && op->use_empty() && isPureByName(op);
}

// Runs the folder of an op with one result. At most one of `value` and `constant` is set. A folder trusts its op, so
// one that is malformed is not folded: then there is a diagnostic, and the result is false.
bool metalxOperationFold(MlirOperation op, MlirValue *value, MlirAttribute *constant) {
  if (failed(unwrap(op)->getName().verifyInvariants(unwrap(op))))
    return false;
  SmallVector<OpFoldResult, 1> results;
  if (failed(unwrap(op)->fold(results)) || results.size() != 1)
    return true;
  if (auto folded = dyn_cast<Value>(results[0]))
    *value = wrap(folded);
  else if (auto attribute = cast<Attribute>(results[0]); isa<IntegerAttr, FloatAttr>(attribute))
    *constant = wrap(attribute);
  return true;
}

// The storage of a `dense` or `dense_resource` attribute; null if it has none.
const char *metalxElementsData(MlirAttribute attribute, size_t *length) {
  ArrayRef<char> data;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute)))
    data = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute)))
    data = resource.getData();
  *length = data.size();
  return data.data();
}

// The bits of an integer or float attribute of at most 64, zero-extended.
uint64_t metalxScalarBits(MlirAttribute attribute) {
  if (auto real = dyn_cast<FloatAttr>(unwrap(attribute)))
    return real.getValue().bitcastToAPInt().getZExtValue();
  return cast<IntegerAttr>(unwrap(attribute)).getValue().getZExtValue();
}

MlirAttribute metalxScalarFromBits(MlirType type, uint64_t bits) {
  if (auto real = dyn_cast<FloatType>(unwrap(type))) {
    const auto &semantics = real.getFloatSemantics();
    APInt pattern(APFloat::getSizeInBits(semantics), bits, false, true);
    return wrap(FloatAttr::get(real, APFloat(semantics, pattern)));
  }
  unsigned width = unwrap(type).isIndex() ? 64 : unwrap(type).getIntOrFloatBitWidth();
  return wrap(IntegerAttr::get(unwrap(type), APInt(width, bits, false, true)));
}

unsigned metalxFloatBits(MlirType type) {
  return APFloat::getSizeInBits(cast<FloatType>(unwrap(type)).getFloatSemantics());
}
}
