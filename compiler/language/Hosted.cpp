#include "language/Hosted.h"

#include "ir/Roles.h"
#include "language/Api.h"
#include "language/ForeignRecorder.h"
#include "language/Tracer.h"
#include "language/api/Vectors.h"
#include "support/Text.h"

namespace tw::language {
namespace {

/// Gives a symbol for each `T.const` that has no value, and finds the tensors that say what it is.
class ConstFinder {
public:
  ConstFinder(Tracer &tracer, const python::Members &known, std::vector<WantedConst> &wanted)
      : tracer_(tracer), known_(known), wanted_(wanted) {}

  Value find(Call &call, StringRef name) {
    if (known_.contains(name)) {
      Value value = known_.lookup(name);
      if ((value.index() && !value.isBool()) || value.as<Expr>())
        return value;
      return call.fail(Code::BadValue, {}, "`" + name + "` is a size, so it must be an int, not " + describe(value));
    }
    tracer_.probe = [this](StringRef parameter, const TensorType &type) { look(parameter, type); };
    wanted_.push_back({name.str()});
    return symbols_.emplace_back(tracer_.exprs.symbol(name, DType::Int32));
  }

private:
  void look(StringRef parameter, const TensorType &type) {
    int bits = type.dtype != DType::Bool && bitsOf(type.dtype) < 8 ? bitsOf(type.dtype) : 0;
    for (auto [symbol, wanted] : llvm::zip_equal(symbols_, wanted_)) {
      for (bool isStride : {false, true}) {
        const ExprList &sizes = isStride ? type.strides : type.shape;
        size_t axis = llvm::find(sizes, symbol) - sizes.begin();
        bool isPacked = (axis + 1 == sizes.size()) != isStride;
        if (axis < sizes.size() && wanted.parameter.empty())
          wanted = {wanted.name, parameter.str(), isStride, axis, isPacked ? bits : 0};
      }
    }
    if (llvm::none_of(wanted_, [](const WantedConst &wanted) { return wanted.parameter.empty(); }))
      tracer_.python.halt();
  }

  Tracer &tracer_;
  const python::Members &known_;
  std::vector<WantedConst> &wanted_;
  ExprList symbols_;
};

void trace(Interpreter &python, const HostedCall &call, HostedTrace &result) {
  python::Function &function = *call.function;
  Kernel &kernel = result.kernel;
  kernel.name = function.name();
  kernel.range = function.definition[0].range();
  kernel.extent = function.definition.range();
  Tracer tracer(python, kernel.program, function.definition);
  ForeignRecorder foreign(python);
  ConstFinder consts(tracer, call.consts, result.wanted);
  if (call.isEager)
    tracer.findConst = [&](Call &from, StringRef name) { return consts.find(from, name); };
  auto *scope = python.make<python::Scope>(function.module, function.closure);
  scope->names = call.values;
  auto runtime = llvm::filter_to_vector(
      function.parameters(), [&](const Node *parameter) { return call.annotations.contains(parameter->text); });
  for (const Node *parameter : runtime)
    python.at(*parameter, [&] { scope->names[parameter->text] = tracer.addParameter(parameter->text); });
  for (const Node *parameter : runtime)
    if (Value type = call.annotations.lookup(parameter->text); !type.isNone())
      python.at(*parameter, [&] {
        scope->names[parameter->text] = tracer.annotate(parameter->text, scope->names[parameter->text], type);
      });
  Value returned = python.runBody(function, *scope, true);
  if (python.stopped() || !result.wanted.empty())
    return;
  tracer.finish(returned, {}, nullptr);
  kernel.foreign = foreign.finish(tracer, kernel.program);
}

/// What follows the first finding may be its symptom.
void conclude(Kernel &kernel, const Unknown *cause) {
  kernel.status = !cause ? KernelStatus::Traced : cause->isMistake() ? KernelStatus::Failed : KernelStatus::Unsupported;
  if (cause) {
    kernel.diagnostics.push_back(diagnosticOf(*cause));
  } else if (llvm::Error invalid = kernel.program.verify()) {
    kernel.status = KernelStatus::Failed;
    kernel.diagnostics.emplace_back(Code::InternalError, Origin{kernel.range, {}},
                                    "the front end built invalid IR: " + llvm::toString(std::move(invalid)));
  }
  if (kernel.status != KernelStatus::Traced)
    kernel.program = {};
}

void markOutputs(Interpreter &python, tile::FuncOp func, const Node &definition, Value outIdx) {
  if (!func.getReturns().empty()) {
    python.fail(Code::BadCall, "`out_idx` does not apply to a kernel that returns its outputs from `T.empty`");
    return;
  }
  llvm::SmallVector<mlir::Attribute> parameters(func.getParameters().getValue());
  auto count = std::min(std::ssize(definition[2].children), std::ssize(parameters));
  mlir::Builder builder(func.getContext());
  std::vector<int32_t> outputs;
  for (Value item : outIdx.as<python::Sequence>() ? outIdx.as<python::Sequence>()->items : Values{outIdx}) {
    int64_t index = item.index().value_or(count);
    index += index < 0 ? count : 0;
    mlir::NamedAttrList entry(index >= 0 && index < count ? mlir::cast<mlir::DictionaryAttr>(parameters[index])
                                                          : mlir::DictionaryAttr());
    if (!llvm::is_contained({builder.getStringAttr("input"), builder.getStringAttr("output")}, entry.get("kind"))) {
      python.fail(Code::BadValue, "`out_idx` has " + python::repr(item) + ", which is no tensor among the " +
                                      formatCount(count, "parameter") + " of `" + definition.text + "`");
      return;
    }
    entry.set("kind", builder.getStringAttr("output"));
    parameters[index] = entry.getDictionary(func.getContext());
    outputs.push_back(static_cast<int32_t>(index));
  }
  func.setParametersAttr(builder.getArrayAttr(parameters));
  func.setReturns(outputs);
}

void configure(Interpreter &python, Kernel &kernel, const Node &definition, const HostedOptions &options) {
  tile::FuncOp func = *kernel.program.module().getOps<tile::FuncOp>().begin();
  func.setName(kernel.name = options.name);
  if (!options.outIdx.isNone())
    markOutputs(python, func, definition, options.outIdx);
  constexpr StringRef manualSync = "tl.disable_thread_storage_sync";
  bool wasManual = func.isEnabled(manualSync);
  Tracer settings(python, kernel.program.createSibling(), definition);
  mlir::NamedAttrList config(func.getConfigAttr());
  for (mlir::NamedAttribute entry : config)
    settings.setConfig(entry.getName(), entry.getValue(), true);
  applyPassConfigs(settings, options.passConfigs, nullptr, true);
  applyCompileFlags(settings, options.compileFlags);
  for (StringRef key : passConfigKeys())
    if (mlir::Attribute value = settings.config(key))
      config.set(key, value);
  func.setConfigAttr(config.getDictionary(func.getContext()));
  if (func.isEnabled(manualSync) && !wasManual)
    for (tile::LaunchOp launch : func.getOps<tile::LaunchOp>())
      ir::joinRoleBarriers(launch);
}

} // namespace

HostedTrace traceHosted(Interpreter &python, python::SourceModule &module, llvm::function_ref<HostedCall()> describe) {
  HostedTrace result;
  result.kernel.gpu = &python.gpu;
  result.kernel.program = ir::Program::create();
  auto work = [&] {
    Value failure = python.attempt([&] {
      if (HostedCall call = describe(); !python.stopped())
        trace(python, call, result);
      return Value();
    });
    if (!python.stopped())
      result.cause = failure.as<Unknown>();
  };
  Interpreter::Outcome outcome = python.runTask(module, work, python::maxSteps);
  if (!outcome.findings.empty())
    result.cause = outcome.findings.front().cause;
  if (result.wanted.empty() || result.cause)
    conclude(result.kernel, result.cause);
  if (!result.cause)
    llvm::append_range(result.kernel.diagnostics, outcome.warnings);
  return result;
}

Kernel withOptions(Interpreter &python, python::SourceModule &module, const Node &definition, const Kernel &traced,
                   llvm::function_ref<HostedOptions()> describe) {
  Kernel kernel = traced;
  kernel.program = traced.program.clone();
  Interpreter::Outcome outcome = python.runTask(
      module, [&] { python.at(definition[0], [&] { configure(python, kernel, definition, describe()); }); });
  conclude(kernel, outcome.findings.empty() ? nullptr : outcome.findings.front().cause);
  return kernel;
}

HostedOptions optionsOf(Interpreter &python, const Kernel &traced) {
  tile::FuncOp func = *traced.program.module().getOps<tile::FuncOp>().begin();
  auto isPassed = [](mlir::Attribute entry) {
    return mlir::cast<mlir::DictionaryAttr>(entry).getAs<mlir::StringAttr>("kind") != "symbol";
  };
  Values outputs, flags;
  for (int32_t index : func.getReturns())
    outputs.push_back(Value::integer(-llvm::count_if(func.getParameters().getValue().drop_front(index), isPassed)));
  auto *configs = python.make<python::Dict>();
  for (mlir::NamedAttribute entry : func.getConfigAttr()) {
    Value key = python.string(entry.getName().getValue());
    if (auto words = mlir::dyn_cast<mlir::ArrayAttr>(entry.getValue()))
      for (StringRef word : words.getAsValueRange<mlir::StringAttr>())
        flags.push_back(python.string(word));
    else if (auto flag = mlir::dyn_cast<mlir::BoolAttr>(entry.getValue()))
      configs->setItem(python, key, Value::boolean(flag.getValue()));
    else if (auto number = mlir::dyn_cast<mlir::IntegerAttr>(entry.getValue()))
      configs->setItem(python, key, Value::integer(number.getInt()));
    else if (auto text = mlir::dyn_cast<mlir::StringAttr>(entry.getValue()))
      configs->setItem(python, key, python.string(text.getValue()));
  }
  return {traced.name, python.list(std::move(outputs)), configs, python.list(std::move(flags))};
}

Diagnostic diagnosticOf(const Unknown &cause) {
  Diagnostic finding(cause.code, cause.where.origin(), cause.reason);
  llvm::append_range(finding.related, cause.related);
  return finding;
}

bool belongsToKernel(Value value) {
  if (auto *vector = value.as<Vector>())
    return llvm::any_of(vector->lanes, [](Expr *lane) { return belongsToKernel(lane); });
  if (auto *expr = value.as<Expr>())
    return expr->kind == Expr::Kind::Bound || expr->touchesMemory || expr->variesByThread || expr->variesByBlock;
  return value.as<Buffer>() || value.as<Reference>() || value.as<Region>() || value.as<Address>() ||
         value.as<Pointer>();
}

Value makeMacro(Interpreter &python, python::Function &function) {
  return python.call(*findBuiltin(python, declarationFunctions(), "macro"), python::Argument{&function});
}

} // namespace tw::language
