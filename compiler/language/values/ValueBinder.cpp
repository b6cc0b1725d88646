#include "language/values/ValueBinder.h"

#include "language/Api.h"
#include "language/Signatures.h"
#include "language/checks/Traps.h"
#include "language/values/ConfigValues.h"
#include "language/values/RecordedValues.h"
#include "python/Torch.h"
#include "support/Text.h"

namespace tw::language {
namespace {

decltype(KernelValue::data) dataOf(Value value) {
  if (value.isBool())
    return value.asInt() != 0;
  if (value.isInt() && value.index())
    return static_cast<int64_t>(value.asInt());
  if (value.isFloat())
    return value.asFloat();
  return value.isNone() ? decltype(KernelValue::data)() : python::str(value);
}

bool isExtra(const Node &parameter) { return parameter.passing >= syntax::Passing::ExtraPositional; }

} // namespace

bool ValueBinder::hasAllValues(const Function &function) const {
  return !given_.pickConfig &&
         llvm::all_of(function.parameters(), [&](const Node *parameter) { return given_.has(parameter->text); });
}

/// A record stands for the call. The source adds what an enclosing function has just passed, a new parameter,
/// and what a record cannot hold.
std::optional<SourcedValue> ValueBinder::fromCall(const Function &function, StringRef name) const {
  const RecordedValues::Passed *passed = given_.record ? given_.record->passedTo(function.definition) : nullptr;
  if (!passed)
    return fromEvaluatedCall(function, name);
  std::optional<SourcedValue> recorded = given_.record->find(function.definition, name);
  bool isEvaluated = passed->isCalledOnceByOuter && calledByOuter_.contains(&function.definition);
  bool isRequired = llvm::any_of(llvm::zip_equal(function.parameters(), function.defaults), [&](const auto &each) {
    return std::get<0>(each)->text == name && !std::get<1>(each) && !isExtra(*std::get<0>(each));
  });
  std::optional<SourcedValue> evaluated =
      isEvaluated || (!recorded && isRequired && !passed->tuned.contains(name)) || passed->opaque.contains(name)
          ? fromEvaluatedCall(function, name)
          : std::nullopt;
  auto *tensor = evaluated ? evaluated->value.as<python::Tensor>() : nullptr;
  return evaluated && !(recorded && tensor && llvm::is_contained(tensor->shape, python::unknownSize)) ? evaluated
                                                                                                      : recorded;
}

std::optional<SourcedValue> ValueBinder::fromEvaluatedCall(const Function &function, StringRef name) const {
  const CallRecord *call = given_.chosenCall(function.definition);
  if (auto first = log_.calls.find(&function.definition); !call && first != log_.calls.end())
    call = &first->second;
  if (!call || !call->values.contains(name))
    return std::nullopt;
  return SourcedValue{call->values.lookup(name), ValueSource::CallSite,
                      call->node ? call->node->range() : SourceRange()};
}

/// The chosen configuration, else the recorded winner, else the first, or null; and whether it was chosen. A function
/// that makes the list is given the values bound so far.
std::pair<python::Dict *, bool> ValueBinder::findConfig(const Function &function, const Scope &scope) {
  python::Argument given = log_.tuningConfigs.lookup(&function.definition);
  Value configs = given.value;
  std::optional<size_t> chosen;
  python_.runTask(session_.module, [&] {
    if (configs.as<Function>() || configs.as<python::Partial>()) {
      std::vector<python::Argument> arguments;
      for (auto [parameter, fallback] : llvm::zip_equal(function.parameters(), function.defaults))
        if (scope.names.contains(parameter->text) && (!fallback || fromCall(function, parameter->text)))
          arguments.push_back({scope.names.lookup(parameter->text), fallback ? parameter->text : StringRef()});
      configs = python_.call(configs, arguments);
    }
    configs = expandConfigs(python_, configs);
    if (auto *all = configs.as<python::Sequence>(); !configs.isNone() && given_.pickConfig)
      chosen = given_.pickConfig(all ? ArrayRef(all->items) : ArrayRef(configs),
                                 given.node ? given.node->range() : SourceRange());
    std::optional<size_t> index = chosen;
    if (auto *all = configs.as<python::Sequence>(); !index && all && given_.record)
      index = given_.record->findWinner(function.definition, all->items);
    configs =
        configs.isNone() ? configs : python_.item(configs, Value::integer(static_cast<int64_t>(index.value_or(0))));
  });
  return {configs.as<python::Dict>(), chosen.has_value()};
}

void ValueBinder::keep(StringRef name, const SourcedValue &sourced) {
  std::erase_if(kernel_.values, [&](const KernelValue &earlier) { return earlier.name == name; });
  if (!sourced.value.isUnknown())
    kernel_.values.push_back(
        {name.str(), python::repr(sourced.value), dataOf(sourced.value), sourced.source, sourced.range});
}

python::Scope *ValueBinder::bindValues(Function &function, ArrayRef<const Node *> skipped) {
  auto *scope = python_.make<Scope>(function.module, function.closure);
  llvm::StringMap<SourcedValue> chosen;
  for (const Node *parameter : function.parameters()) {
    std::optional<SourcedValue> sourced =
        llvm::is_contained(skipped, parameter) ? std::nullopt : given_.find(parameter->text);
    if (!sourced && !llvm::is_contained(skipped, parameter))
      sourced = fromCall(function, parameter->text);
    if (sourced)
      scope->names[parameter->text] = (chosen[parameter->text] = *sourced).value;
  }
  auto [config, isChosen] = findConfig(function, *scope);
  auto tuned = [&](StringRef name) { return config ? config->find(python_, python_.string(name)) : std::nullopt; };
  for (const Node *parameter : isChosen ? function.parameters() : ArrayRef<const Node *>())
    if (chosen.lookup(parameter->text).source != ValueSource::Flag && tuned(parameter->text))
      chosen.erase(parameter->text);
  // A caller that passes any tunable parameter switches tuning off.
  bool isTuned = llvm::none_of(chosen, [&](const auto &entry) {
    return llvm::is_contained({ValueSource::CallSite, ValueSource::Record}, entry.second.source) &&
           tuned(entry.first());
  });
  if (std::optional<Value> own = isTuned ? tuned(passConfigsKey) : std::nullopt)
    tunedPassConfigs_ = {*own, {}, log_.tuningConfigs[&function.definition].node};
  if (!isTuned) {
    const RecordedValues::Passed *passed = given_.record ? given_.record->passedTo(function.definition) : nullptr;
    const CallRecord &call = passed ? passed->call : log_.calls[&function.definition];
    if (!passed || call.node)
      traps::checkSkippedTuning(python_, function, *config, call.node, call.values);
  }
  for (auto [parameter, fallback] : llvm::zip_equal(function.parameters(), function.defaults)) {
    StringRef name = parameter->text;
    if (llvm::is_contained(skipped, parameter))
      continue;
    if (auto won = given_.record && !config ? given_.record->findTuned(function.definition, name) : std::nullopt)
      chosen.try_emplace(name, *won);
    if (std::optional<Value> value = tuned(name); value && (isTuned || !fallback))
      chosen.try_emplace(
          name, SourcedValue{*value, ValueSource::Autotune, log_.tuningConfigs[&function.definition].node->range()});
    else if (fallback)
      chosen.try_emplace(name, SourcedValue{*fallback, ValueSource::Default, (*parameter)[1].range()});
    if (isExtra(*parameter) && !chosen.contains(name))
      scope->names[name] =
          parameter->passing == syntax::Passing::ExtraKeywords ? python_.make<python::Dict>() : python_.tuple({});
    else
      scope->names[name] = chosen.contains(name) ? chosen[name].value : findings_.missing(name);
    if (chosen.contains(name) && !isExtra(*parameter))
      keep(name, chosen[name]);
    if (fallback && chosen.lookup(name).source == ValueSource::Record)
      if (auto notice = given_.record->checkDefault(function.definition, *parameter, *fallback, chosen[name].value))
        kernel_.diagnostics.push_back(std::move(*notice));
  }
  return scope;
}

/// The tensors of a real call: the caller's inputs, or else those of the call that was found.
std::optional<SourcedValue> ValueBinder::actualTensor(const Function &function, ArrayRef<const Node *> tensors,
                                                      StringRef name) {
  size_t position =
      llvm::find_if(tensors, [&](const Node *parameter) { return parameter->text == name; }) - tensors.begin();
  if (position < session_.request.inputs.size()) {
    const std::vector<int64_t> &shape = session_.request.inputs[position].shape;
    return SourcedValue{python_.make<python::Tensor>(python::Tensor::Shape(shape.begin(), shape.end()), Value()),
                        ValueSource::Input,
                        {}};
  }
  std::optional<SourcedValue> given = given_.find(name);
  return given ? given : fromCall(function, name);
}

void ValueBinder::probeConsts(ir::Program &program, Function &function, const Scope &values,
                              ArrayRef<const Node *> runtime, ArrayRef<const Node *> tensors) {
  if (llvm::none_of(tensors, [&](const Node *tensor) { return actualTensor(function, tensors, tensor->text); }))
    return;
  Probe probe(python_, program);
  probe.run(function, values.names, runtime, [&](StringRef name, const TensorType &type) {
    std::optional<SourcedValue> actual = actualTensor(function, tensors, name);
    python::Tensor *tensor = actual ? tensorOf(python_, actual->value) : nullptr;
    if (tensor && tensor->shape.size() != type.shape.size() && actual->source == ValueSource::Input)
      session_.usageErrors.push_back("the input for `" + name.str() + "` has shape " + formatShape(tensor->shape) +
                                     ", but `" + name.str() + "` is " + formatExtents(type.shape));
    return tensor;
  });
  for (const auto &[name, size] : probe.consts) {
    SourcedValue tensor = *actualTensor(function, tensors, size.parameter);
    constsFromTensors_[name] = {Value::integer(size.value), tensor.source, tensor.range};
  }
}

Value ValueBinder::findConst(const Function &function, StringRef name) {
  std::optional<SourcedValue> sourced = given_.find(name);
  if (!sourced)
    sourced = fromCall(function, name);
  if (auto bound = constsFromTensors_.find(name);
      bound != constsFromTensors_.end() &&
      (!sourced || bound->second.source < sourced->source ||
       (given_.chosenCall(function.definition) &&
        llvm::is_contained({ValueSource::Directive, ValueSource::Case}, sourced->source))))
    sourced = bound->second;
  if (!sourced)
    return findings_.missing(name);
  keep(name, *sourced);
  if (sourced->value.isUnknown() || (sourced->value.index() && !sourced->value.isBool()) || sourced->value.as<Expr>())
    return sourced->value;
  return python_.fail(Code::BadValue,
                      "`" + name + "` is a size, so it must be an int, not " + describe(sourced->value));
}

void ValueBinder::collectRuntimeValues(const Function &traced, const launch::Signature &signature) {
  for (const launch::Parameter &parameter : signature.parameters) {
    std::optional<SourcedValue> sourced = parameter.isTensor() ? std::nullopt : given_.find(parameter.name);
    bool isScalar = parameter.kind == launch::Parameter::Kind::Scalar;
    if (!sourced && isScalar)
      sourced = fromCall(traced, parameter.name);
    if (!sourced && isScalar && given_.record)
      sourced = given_.record->findLaunched(parameter.name);
    for (auto [node, fallback] : llvm::zip_equal(traced.parameters(), traced.defaults))
      if (!sourced && isScalar && fallback && node->text == parameter.name)
        sourced = SourcedValue{*fallback};
    if (sourced && sourced->value.isFloat())
      kernel_.runtimeValues.push_back({parameter.name, sourced->value.asFloat()});
    else if (std::optional<int64_t> number = sourced ? sourced->value.index() : std::nullopt)
      kernel_.runtimeValues.push_back({parameter.name, *number});
    else if (sourced && sourced->source == ValueSource::Flag && !sourced->value.isUnknown())
      session_.usageErrors.push_back("`-D " + parameter.name + "` must be a number, not " + describe(sourced->value));
  }
}

} // namespace tw::language
