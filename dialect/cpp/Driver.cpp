// What a stand-alone compiler needs beyond MLIR's C API: a quiet context, parsing, and the choice of an entry.
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

extern "C" {

void metalxInsertOutputDialects(MlirDialectRegistry registry);
void metalxInsertInputDialects(MlirDialectRegistry registry);

/// Gets an error. `file` is empty if it has no position.
using Report = void (*)(void *data, MlirStringRef file, unsigned line, unsigned column, MlirStringRef message);

/// A context without threads, with every dialect loaded, whose errors go to `report`.
MlirContext metalxContextCreate(Report report, void *data) {
  DialectRegistry registry;
  metalxInsertOutputDialects(wrap(&registry));
  metalxInsertInputDialects(wrap(&registry));
  auto *context = new MLIRContext(registry, MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  // Producers annotate ops with attributes of their own dialects. An op of one is refused later, with its location.
  context->allowUnregisteredDialects();
  context->printOpOnDiagnostic(false);
  context->getDiagEngine().registerHandler([=](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    std::string message = diagnostic.str();
    // The innermost position: the user's Python line, where JAX recorded one.
    if (auto position = diagnostic.getLocation()->findInstanceOf<FileLineColRange>())
      report(data, wrap(position.getFilename().getValue()), position.getStartLine(), position.getStartColumn(),
             wrap(message));
    else
      report(data, wrap(StringRef("")), 0, 0, wrap(message));
  });
  return wrap(context);
}

/// A verified module, or null. `text` must be followed by a NUL.
MlirOperation metalxParseModule(MlirContext context, MlirStringRef text, MlirStringRef name) {
  return wrap(parseSourceString<ModuleOp>(unwrap(text), unwrap(context), unwrap(name)).release().getOperation());
}

/// Names the function `entry` `main`, and any other `main` something else.
bool metalxMakeMain(MlirOperation module, MlirStringRef entry) {
  SymbolTable symbols(unwrap(module));
  Operation *function = symbols.lookup(unwrap(entry));
  Operation *main = symbols.lookup("main");
  if (!function || function == main)
    return function != nullptr;
  if (main && failed(symbols.renameToUnique(main, {&symbols})))
    return false;
  return succeeded(symbols.rename(function, "main"));
}
}
