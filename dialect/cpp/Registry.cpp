// Registers the dialects, and passes that are written in Rust, which MLIR's C API cannot do.
#include "Dialects.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace {

/// The dialects whose ops passes build, apart from StableHLO.
void insertOutputDialects(DialectRegistry &registry) {
  registry.insert<metalx::MetalxDialect, arith::ArithDialect, complex::ComplexDialect, func::FuncDialect,
                  math::MathDialect, scf::SCFDialect>();
}

/// A host keeps any of these dialects that it already has.
template <typename... Dialects> void insertMissing(DialectRegistry &registry) {
  ((registry.getDialectAllocator(Dialects::getDialectNamespace()) ? void() : registry.insert<Dialects>()), ...);
}

/// An unregistered op keeps its `<{...}>` apart from its other attributes, where passes would not see it.
void exposeProperties(Operation *op) {
  if (op->isRegistered())
    return;
  if (auto properties = dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute())) {
    (void)op->setPropertiesFromAttribute({}, nullptr);
    for (NamedAttribute property : properties)
      op->setDiscardableAttr(property.getName(), property.getValue());
  }
}

/// Runs a pass. It gets the value of each of its options in order, with null data for one that was not given.
using Callback = bool (*)(const void *data, MlirOperation module, const MlirStringRef *options);

/// An option as Rust describes it. The strings last as long as the process.
struct OptionSpec {
  MlirStringRef name, help;
};

/// The string options of a pass or a pipeline, which are known only at run time. `Owner` is `Pass` or `PassOptions`.
template <typename Owner, typename Option> struct OptionList : std::vector<std::unique_ptr<Option>> {
  OptionList(Owner &owner, ArrayRef<OptionSpec> specs) {
    for (const OptionSpec &spec : specs)
      this->push_back(std::make_unique<Option>(owner, unwrap(spec.name), llvm::cl::desc(unwrap(spec.help))));
  }
};

struct Description {
  std::string name, summary;
  std::vector<OptionSpec> options;
  Callback run;
  const void *data;
  SelfOwningTypeID id;
};

class RustPass : public OperationPass<ModuleOp> {
public:
  explicit RustPass(std::shared_ptr<Description> description)
      : OperationPass(description->id), description(description), options(*this, description->options) {}

  StringRef getName() const override { return description->name; }
  StringRef getArgument() const override { return description->name; }
  StringRef getDescription() const override { return description->summary; }
  std::unique_ptr<Pass> clonePass() const override { return std::make_unique<RustPass>(description); }
  void getDependentDialects(DialectRegistry &registry) const override { insertOutputDialects(registry); }

  // By name, because the class may be the host's.
  LogicalResult initialize(MLIRContext *context) override {
    context->getOrLoadDialect("stablehlo");
    context->getOrLoadDialect("chlo");
    return success();
  }

  void runOnOperation() override {
    getOperation()->walk(exposeProperties);
    SmallVector<MlirStringRef> values;
    for (const auto &option : options)
      values.push_back(option->getValue().empty() ? MlirStringRef{nullptr, 0} : wrap(StringRef(option->getValue())));
    if (!description->run(description->data, wrap(getOperation().getOperation()), values.data()))
      signalPassFailure();
  }

private:
  std::shared_ptr<Description> description;
  OptionList<Pass, Option<std::string>> options;
};

/// The names of the options that each of our passes and pipelines takes.
llvm::StringMap<llvm::StringSet<>> &optionNames() {
  static llvm::StringMap<llvm::StringSet<>> names;
  return names;
}

void recordOptions(StringRef owner, ArrayRef<OptionSpec> specs) {
  for (const OptionSpec &spec : specs)
    optionNames()[owner].insert(unwrap(spec.name));
}

/// A pipeline's options. It hands each one on to those of its members that take it.
struct PipelineOptions : detail::PassOptions {
  explicit PipelineOptions(ArrayRef<OptionSpec> specs) : options(*this, specs) {}

  /// The options for one member, in MLIR's textual form.
  std::string forMember(StringRef member) const {
    auto taken = optionNames().find(member);
    std::string text;
    for (const auto &option : options)
      if (!option->getValue().empty() && taken != optionNames().end() && taken->second.contains(option->ArgStr))
        text += (option->ArgStr + "={" + option->getValue() + "} ").str();
    return StringRef(text).rtrim().str();
  }

  OptionList<detail::PassOptions, Option<std::string>> options;
};

using ErrorHandler = function_ref<LogicalResult(const Twine &)>;

LogicalResult addMembers(OpPassManager &manager, ArrayRef<std::string> members, const PipelineOptions &options,
                         ErrorHandler fail) {
  for (StringRef member : members) {
    const PassRegistryEntry *entry = PassPipelineInfo::lookup(member);
    if (!entry && !(entry = PassInfo::lookup(member)))
      return fail("'" + member + "' is not a registered pass");
    if (failed(entry->addToPipeline(manager, options.forMember(member), fail)))
      return failure();
  }
  return success();
}

} // namespace

extern "C" {

void metalxInsertOutputDialects(MlirDialectRegistry registry) { insertOutputDialects(*unwrap(registry)); }

void metalxInsertInputDialects(MlirDialectRegistry registry) {
  insertMissing<metalx::stablehlo::HloDialect, metalx::chlo::ChloDialect, metalx::sdy::SdyDialect,
                metalx::mhlo::MhloDialect, metalx::check::CheckDialect, metalx::interpreter::InterpreterDialect,
                quant::QuantDialect, shape::ShapeDialect, tensor::TensorDialect>(*unwrap(registry));
}

void metalxRegisterRustPass(MlirStringRef name, MlirStringRef summary, const OptionSpec *options, size_t optionCount,
                            Callback run, const void *data) {
  std::shared_ptr<Description> description(
      new Description{unwrap(name).str(), unwrap(summary).str(), {options, options + optionCount}, run, data, {}});
  recordOptions(description->name, description->options);
  registerPass([description] { return std::make_unique<RustPass>(description); });
}

/// Registers `name` for the passes or pipelines whose names `members` lists, with commas between them.
void metalxRegisterPipeline(MlirStringRef name, MlirStringRef summary, const OptionSpec *options, size_t optionCount,
                            MlirStringRef members) {
  std::vector<OptionSpec> specs(options, options + optionCount);
  std::vector<std::string> names;
  for (StringRef member : llvm::split(unwrap(members), ','))
    names.push_back(member.str());
  recordOptions(unwrap(name), specs);
  auto build = [specs, names](OpPassManager &manager, StringRef text, ErrorHandler fail) {
    PipelineOptions given(specs);
    std::string problem;
    llvm::raw_string_ostream stream(problem);
    return failed(given.parseFromString(text, stream)) ? fail(problem) : addMembers(manager, names, given, fail);
  };
  auto describe = [specs](function_ref<void(const detail::PassOptions &)> show) { show(PipelineOptions(specs)); };
  registerPassPipeline(unwrap(name), unwrap(summary), build, describe);
}
}
