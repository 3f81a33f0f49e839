// The invariants of attributes: those of the metalx dialect, and those that it puts on other dialects' ops.
#include "Metalx.h"
#include "mlir/CAPI/IR.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace metalx {
namespace {

/// Whether `value` is of the kind that td/MetalxAnnotations.td declares for `key`; nothing if it declares no such key.
std::optional<bool> fitsDeclaration(StringRef key, Attribute value) {
#define ANNOTATION(declaredKey, Kind)                                                                                  \
  if (key == declaredKey)                                                                                              \
    return isa<Kind>(value);
#include "Metalx.annotations.inc"
  return std::nullopt;
}

/// Each entry of `list` is at least `least` and below `limit`.
LogicalResult verifyPositions(Operation *op, NamedAttribute list, int64_t least, int64_t limit) {
  for (int64_t position : cast<DenseI64ArrayAttr>(list.getValue()).asArrayRef())
    if (position < least || position >= limit)
      return op->emitOpError() << "has " << position << " in " << list.getName() << ", which must be below " << limit;
  return success();
}

LogicalResult verifyOnFunction(FunctionOpInterface function, NamedAttribute annotation) {
  StringRef key = annotation.getName();
  if (key == "metalx.donated")
    return verifyPositions(function, annotation, 0, function.getNumArguments());
  if (key == "metalx.aliases") {
    auto donated = function->getAttrOfType<DenseI64ArrayAttr>("metalx.donated");
    if (!donated || donated.size() != cast<DenseI64ArrayAttr>(annotation.getValue()).size())
      return function.emitOpError("needs an entry of 'metalx.aliases' for each of 'metalx.donated'");
  }
  if (key == "metalx.signature" && !isa<FunctionType>(cast<TypeAttr>(annotation.getValue()).getValue()))
    return function.emitOpError("needs a function type as its attribute 'metalx.signature'");
  return success();
}

LogicalResult verifyReuses(Operation *op, NamedAttribute reuses) {
  auto function = dyn_cast_if_present<FunctionOpInterface>(op->getParentOp());
  if (!function || size_t(cast<DenseI64ArrayAttr>(reuses.getValue()).size()) != op->getNumOperands())
    return op->emitOpError("must be a function's return, with an entry of 'metalx.reuses' for each result");
  return verifyPositions(op, reuses, -1, function.getNumArguments());
}

} // namespace

LogicalResult MetalxDialect::verifyOperationAttribute(Operation *op, NamedAttribute annotation) {
  std::optional<bool> fits = fitsDeclaration(annotation.getName(), annotation.getValue());
  if (!fits)
    return op->emitOpError() << "has the attribute " << annotation.getName() << ", which metalx does not know";
  if (!*fits)
    return op->emitOpError() << "has the wrong kind of value for " << annotation.getName();
  if (annotation.getName() == "metalx.reuses")
    return verifyReuses(op, annotation);
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function ? verifyOnFunction(function, annotation) : success();
}

LogicalResult verifyDeclaredAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    // Stored lowered modules may spell `metalx.volatile` so. They have their MSL already, so nothing reads it.
    bool isStored = isa<PrivateOp>(op) && attribute.getName() == "volatile";
    if (!attribute.getName().strref().contains('.') && !isStored)
      return op->emitOpError() << "has no attribute named " << attribute.getName();
  }
  return success();
}

LogicalResult TilingAttr::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows, int64_t columns,
                                 int64_t depth, int64_t groupsDown, int64_t groupsAcross, int64_t buffers, bool matrices,
                                 bool cooperative) {
  if (cooperative && !matrices)
    return emitError() << "a tiling cannot be cooperative without matrices";
  auto isPowerOfTwo = [](int64_t number) { return number > 0 && llvm::isPowerOf2_64(number); };
  if (!llvm::all_of(ArrayRef{rows, columns, depth, groupsDown, groupsAcross}, isPowerOfTwo))
    return emitError() << "the sizes of a tiling must be powers of two";
  if (groupsDown > rows || groupsAcross > columns)
    return emitError() << "a tiling has more SIMD groups than rows or columns";
  if (buffers != 1 && buffers != 2)
    return emitError() << "a tiling has 1 or 2 buffers";
  return success();
}

} // namespace metalx

extern "C" MlirAttribute metalxTargetGet(MlirAttribute profile, MlirAttribute figures) {
  mlir::MLIRContext *context = unwrap(profile).getContext();
  if (!context->getLoadedDialect<metalx::MetalxDialect>())
    return {nullptr};
  return wrap(metalx::TargetAttr::get(context, llvm::cast<mlir::StringAttr>(unwrap(profile)),
                                      llvm::cast<mlir::DictionaryAttr>(unwrap(figures))));
}

extern "C" bool metalxTargetParts(MlirAttribute attribute, MlirAttribute *profile, MlirAttribute *figures) {
  auto target = llvm::dyn_cast<metalx::TargetAttr>(unwrap(attribute));
  if (!target)
    return false;
  *profile = wrap(mlir::Attribute(target.getProfile()));
  *figures = wrap(mlir::Attribute(target.getFigures()));
  return true;
}
