// Gives a kernel its values, traces it, and words what went wrong.
#include "language/Api.h"
#include "language/ForeignRecorder.h"
#include "language/Signatures.h"
#include "language/checks/Traps.h"
#include "language/values/ConfigValues.h"
#include "language/values/RecordedValues.h"
#include "python/Torch.h"
#include "support/Text.h"
#include "syntax/Variables.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

using python::Function;
using python::Scope;
using syntax::Kind;
using Style = KernelDefinition::Style;

decltype(KernelValue::data) dataOf(Value value) {
  if (value.isBool())
    return value.asInt() != 0;
  if (value.isInt() && value.index())
    return static_cast<int64_t>(value.asInt());
  if (value.isFloat())
    return value.asFloat();
  return value.isNone() ? decltype(KernelValue::data)() : python::str(value);
}

bool isError(const Diagnostic &finding) { return finding.severity == Severity::Error; }

/// Whether an expression is written out, so that no other wrong value has led to it.
bool isLiteral(const Node &node) {
  return node.kind < Kind::Block && !syntax::holds(node, [](const Node &part) { return part.is(Kind::Name); });
}

bool isExtra(const Node &parameter) { return parameter.passing >= syntax::Passing::ExtraPositional; }

class Specializer {
public:
  Specializer(Session &session, const KernelDefinition &definition, GivenValues &given, Kernel &kernel)
      : session_(session), python_(session.python), log_(session.log), definition_(definition), given_(given),
        kernel_(kernel) {}

  std::vector<std::string> run() {
    llvm::SaveAndRestore horizon(session_.module.horizon);
    if (auto record = log_.calls.find(definition_.chain.front()); record != log_.calls.end() && !given_.record)
      session_.module.horizon = record->second.horizon;
    else if (definition_.chain.size() == 1 && definition_.style == Style::PrimFunc)
      session_.module.horizon = session_.module.indexOf(definition_.definition());
    program_ = ir::Program::create();
    if (Function *function = reachDefinition()) {
      Interpreter::Outcome outcome = python_.runTask(session_.module, [&] { build(*function); });
      report(outcome);
    }
    conclude();
    return needsValues_ ? missing_ : std::vector<std::string>();
  }

private:
  // ---- Reaching the kernel

  /// Runs the enclosing functions, each with its own values, for the closure that they make.
  Function *reachDefinition() {
    Function *function = nullptr;
    Scope *scope = nullptr;
    for (const Node *node : definition_.chain) {
      if ((*node)[2].is(Kind::Broken)) {
        hasFailed_ = true;
        return nullptr;
      }
      if (function) {
        log_.definitions.erase(node);
        log_.primFuncs.clear();
        std::optional<CallRecord> earlier = log_.calls.contains(node) ? std::optional(log_.calls[node]) : std::nullopt;
        log_.calls.erase(node);
        python_.runTask(session_.module,
                        [&] { python_.runBody(*function, *(scope = bindValues(*function, {})), false); });
        if (log_.calls.contains(node))
          calledByOuter_.insert(node);
        if (earlier)
          log_.calls.try_emplace(node, *earlier);
        if (given_.record)
          given_.record->fillGaps(scope);
      }
      function = scope ? log_.definitions.lookup(node) : nullptr;
      if (!function)
        python_.runTask(session_.module, [&] { function = makeUnreached(*node, scope); });
    }
    return function;
  }

  /// For a `def` that did not run, the names that its enclosing function did not get to bind are missing values.
  Function *makeUnreached(const Node &node, Scope *scope) {
    isUnreached_ = isUnreached_ || scope;
    for (const Node *outer : scope ? ArrayRef(definition_.chain) : ArrayRef<const Node *>())
      if (outer != &node && outer->contains(node))
        syntax::forEachBoundName((*outer)[3], [&](StringRef name) {
          if (!scope->names.contains(name))
            scope->names[name] = python_.unknown("`" + name + "` is bound on a path that `" + outer->text +
                                                     "` does not take with these values",
                                                 &node[0]);
        });
    return python_.makeFunction(node, session_.module, scope);
  }

  void applyDecorators(Function &function) {
    for (const Node *decorator : llvm::reverse(function.definition[1].children)) {
      bool isTuner = syntax::lastNameOf(*decorator) == "autotune";
      if (isTuner && (log_.tuningConfigs.contains(&function.definition) || hasAllValues(function)))
        continue;
      Value value = python_.evaluateIn(*decorator, session_.module, function.closure);
      Value callee = value;
      while (auto *partial = callee.as<python::Partial>())
        callee = partial->callee;
      if (callee.as<python::Native>() && StringRef(callee.as<python::Native>()->name).starts_with("tilelang."))
        python_.call(value, python::Argument{&function});
      else if (value.isUnknown() && (value.as<Unknown>()->isMistake() || syntax::lastNameOf(*decorator) == "jit"))
        blockers_.push_back(value.as<Unknown>());
    }
    // A decorator of the author's own gives its options to `tilelang.jit` when the `def` runs.
    if (!log_.options.contains(&function.definition) && definition_.chain.size() == 1 &&
        definition_.style != Style::Bare)
      python_.runTask(session_.module, [&] { session_.module.findLate(python_, function.name()); });
  }

  // ---- Values

  bool hasAllValues(const Function &function) const {
    return !given_.pickConfig &&
           llvm::all_of(function.parameters(), [&](const Node *parameter) { return given_.has(parameter->text); });
  }

  /// A record stands for the call. The source adds what an enclosing function has just passed, a new parameter,
  /// and what a record cannot hold.
  std::optional<SourcedValue> fromCall(const Function &function, StringRef name) const {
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

  std::optional<SourcedValue> fromEvaluatedCall(const Function &function, StringRef name) const {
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
  std::pair<python::Dict *, bool> findConfig(const Function &function, const Scope &scope) {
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

  void keep(StringRef name, const SourcedValue &sourced) {
    std::erase_if(kernel_.values, [&](const KernelValue &earlier) { return earlier.name == name; });
    if (!sourced.value.isUnknown())
      kernel_.values.push_back(
          {name.str(), python::repr(sourced.value), dataOf(sourced.value), sourced.source, sourced.range});
  }

  Value missing(StringRef name) {
    if (!llvm::is_contained(missing_, name))
      missing_.push_back(name.str());
    return python_.unknown(name, nullptr, Code::NeedsValues);
  }

  /// A scope with a value, or Unknown, for each parameter but those in `skipped`.
  Scope *bindValues(Function &function, ArrayRef<const Node *> skipped) {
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
        scope->names[name] = chosen.contains(name) ? chosen[name].value : missing(name);
      if (chosen.contains(name) && !isExtra(*parameter))
        keep(name, chosen[name]);
      if (fallback && chosen.lookup(name).source == ValueSource::Record)
        if (auto notice = given_.record->checkDefault(function.definition, *parameter, *fallback, chosen[name].value))
          kernel_.diagnostics.push_back(std::move(*notice));
    }
    return scope;
  }

  // ---- Tracing

  void build(Function &function) {
    if (definition_.style == Style::PrimFunc) {
      auto made = llvm::find_if(log_.primFuncs, [&](PrimFunc *prim) { return &prim->function == &function; });
      return tracePrimFunc(made != log_.primFuncs.end() ? **made : *python_.make<PrimFunc>(python_, function),
                           function);
    }
    applyDecorators(function);
    if (definition_.style == Style::Eager)
      return traceEager(function);
    log_.primFuncs.clear();
    Scope *scope = bindValues(function, {});
    Value result;
    Interpreter::Outcome outcome =
        python_.runTask(session_.module, [&] { result = python_.runBody(function, *scope, false); });
    auto own = llvm::filter_to_vector(
        log_.primFuncs, [&](PrimFunc *prim) { return function.definition.contains(prim->function.definition); });
    // A plain function may go on to compile and test its kernel; what happens there does not concern the kernel.
    if (definition_.style == Style::Bare && !result.as<PrimFunc>() && !own.empty() &&
        (own.size() == 1 || !result.isUnknown())) {
      result = own.front();
      std::erase_if(outcome.findings, [&](const Interpreter::Finding &finding) {
        return !finding.neededAt.node || !function.definition.contains(*finding.neededAt.node) ||
               finding.neededAt.node->begin > own.front()->function.definition.end;
      });
    }
    report(outcome);
    if (auto *prim = result.as<PrimFunc>())
      return tracePrimFunc(*prim, function);
    if (auto *wrapped = result.as<python::Wrapped>())
      result = &wrapped->decorator;
    if (!result.isUnknown() && outcome.findings.empty())
      result = definition_.style == Style::Bare
                   ? python_.unknown("with these values `" + function.name() + "` defines no `@T.prim_func`",
                                     &function.definition[0])
                   : python_.fail(Code::BadValue,
                                  "`" + function.name() + "` must return a `@T.prim_func`, but it returns " +
                                      describe(result),
                                  &function.definition[0]);
    if (!result.isUnknown())
      return;
    blockers_.push_back(result.as<Unknown>());
    for (PrimFunc *prim : own)
      python_.speculate(result.as<Unknown>(), [&] { tracePrimFunc(*prim, function); });
  }

  void finish(Tracer &tracer, ForeignRecorder &foreign, Value returned, const Function &traced, const Function &outer) {
    CompileOptions options =
        log_.options.lookup(log_.options.contains(&outer.definition) ? &outer.definition : &traced.definition);
    if (given_.record && definition_.style > Style::Factory && !log_.options.contains(&outer.definition) &&
        !log_.options.contains(&traced.definition))
      options = given_.record->options();
    applyPassConfigs(tracer, options.passConfigs.value, options.passConfigs.node, true);
    applyPassConfigs(tracer, tunedPassConfigs_.value, tunedPassConfigs_.node, true);
    applyCompileFlags(tracer, options.compileFlags.value);
    tracer.setName(kernel_.name);
    tracer.finish(returned, options.outIdx.value, options.outIdx.node);
    if (!python::findUnknown(options.compileFlags.value) && !python::findUnknown(options.passConfigs.value))
      kernel_.foreign = foreign.finish(tracer, program_);
  }

  void tracePrimFunc(PrimFunc &prim, const Function &outer) {
    Function &function = prim.function;
    prim.asDefined([&] {
      if (given_.record)
        given_.record->fillGaps(function.closure);
      Tracer tracer(python_, program_, function.definition);
      ForeignRecorder foreign(python_);
      Value returned =
          traceBody(tracer, function, *python_.make<Scope>(function.module, function.closure), function.parameters());
      finish(tracer, foreign, returned, function, outer);
    });
    traced_ = &function;
  }

  /// The tensors of a real call: the caller's inputs, or else those of the call that was found.
  std::optional<SourcedValue> actualTensor(const Function &function, ArrayRef<const Node *> tensors, StringRef name) {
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

  void probeConsts(Function &function, const Scope &values, ArrayRef<const Node *> runtime,
                   ArrayRef<const Node *> tensors) {
    Probe probe(python_, program_);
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

  Value findConst(Call &call, const Function &function, StringRef name) {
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
      return missing(name);
    keep(name, *sourced);
    if (sourced->value.isUnknown() || (sourced->value.index() && !sourced->value.isBool()) || sourced->value.as<Expr>())
      return sourced->value;
    return python_.fail(Code::BadValue,
                        "`" + name + "` is a size, so it must be an int, not " + describe(sourced->value));
  }

  void traceEager(Function &function) {
    std::vector<const Node *> runtime, tensors;
    for (const Node *parameter : function.parameters()) {
      ParameterRole role = roleOf(python_, function, *parameter);
      if (role != ParameterRole::Host)
        runtime.push_back(parameter);
      if (role == ParameterRole::Tensor)
        tensors.push_back(parameter);
    }
    if (size_t count = session_.request.inputs.size(); session_.request.hasAllInputs && count < tensors.size())
      session_.usageErrors.push_back(llvm::formatv(
          "'{0}' takes {1} ({2}), but got {3}", function.definition.text,
          formatCount(std::ssize(tensors), "input tensor"),
          llvm::join(llvm::map_range(tensors, [](const Node *tensor) { return StringRef(tensor->text); }), ", "),
          count));
    Scope *scope = bindValues(function, runtime);
    if (llvm::any_of(tensors, [&](const Node *tensor) { return actualTensor(function, tensors, tensor->text); }))
      probeConsts(function, *scope, runtime, tensors);
    Tracer tracer(python_, program_, function.definition);
    tracer.findConst = [&](Call &call, StringRef name) { return findConst(call, function, name); };
    ForeignRecorder foreign(python_);
    finish(tracer, foreign, traceBody(tracer, function, *scope, runtime), function, function);
    traced_ = &function;
  }

  // ---- Findings

  void add(Code code, const Origin &origin, const std::string &message, bool isIndependent = false) {
    bool isRepeat = llvm::any_of(kernel_.diagnostics, [&](const Diagnostic &earlier) {
      bool hasOneCause = code == Code::Unsupported || code == Code::UndefinedName || code == Code::ShapeMismatch;
      // One wrong value is usually wrong in several places.
      return earlier.code == code && (earlier.range == origin.range || (code == Code::BadValue && !isIndependent) ||
                                      (hasOneCause && earlier.message == message));
    });
    if (!isRepeat && kernel_.diagnostics.size() < maxFindings)
      kernel_.diagnostics.emplace_back(code, origin, message);
  }

  void report(const Unknown &cause, const python::Site &neededAt) {
    hasFailed_ = hasFailed_ || cause.isMistake();
    needsValues_ = needsValues_ || cause.code == Code::NeedsValues;
    isUnsupported_ = isUnsupported_ || cause.code == Code::Unsupported;
    const Node *where = cause.where.node;
    bool isOwnFile = where && where->tree == &session_.module.tree();
    if (cause.code == Code::NeedsValues || (cause.code == Code::SyntaxError && isOwnFile))
      return;
    bool isPlaced = where && !where->tree->path().empty() && (cause.isMistake() || cause.aroseInTrace);
    python::Site site = isPlaced ? cause.where : neededAt.node ? neededAt : python::Site{&definition_.definition()[0]};
    size_t before = kernel_.diagnostics.size();
    add(cause.code, site.origin(),
        isPlaced || StringRef(cause.reason).ends_with("yet")
            ? cause.reason
            : "the kernel needs a value that cannot be worked out: " + cause.reason,
        isPlaced && isLiteral(*where));
    if (kernel_.diagnostics.size() == before)
      return;
    Diagnostic &finding = kernel_.diagnostics.back();
    if (!isPlaced && where && where != site.node && !where->tree->path().empty())
      finding.related.push_back({where->range(), "the value comes from here"});
    llvm::append_range(finding.related, cause.related);
    finding.fixes = cause.fixes;
  }

  void report(const Interpreter::Outcome &outcome) {
    for (const Interpreter::Finding &finding : outcome.findings)
      report(*finding.cause, finding.neededAt);
    for (const Diagnostic &warning : outcome.warnings)
      if (kernel_.diagnostics.size() < maxFindings && !llvm::is_contained(kernel_.diagnostics, warning))
        kernel_.diagnostics.push_back(warning);
  }

  /// Next to a syntax error, only the findings that do not rest on other statements can be trusted.
  void dropFollowOns() {
    bool isBroken = llvm::any_of(session_.module.tree().diagnostics, [&](const Diagnostic &mistake) {
      return kernel_.extent.begin <= mistake.range.begin && mistake.range.begin <= kernel_.extent.end &&
             mistake.code == Code::SyntaxError;
    });
    if (!isBroken)
      return;
    hasFailed_ = true;
    needsValues_ = false;
    kernel_.foreign = {};
    std::erase_if(kernel_.diagnostics, [](const Diagnostic &finding) {
      return finding.code != Code::UnknownApi && finding.code != Code::BadCall;
    });
  }

  /// A default of None that the kernel cannot work with stands for a value that callers must give.
  void treatNoneAsMissing() {
    auto blamesNone = [](const Diagnostic &finding) {
      return finding.code == Code::BadValue && StringRef(finding.message).contains("None");
    };
    auto isBlank = [](const KernelValue &value) {
      return value.source == ValueSource::Default && value.text == "None";
    };
    bool wasCalled =
        log_.calls.contains(&definition_.definition()) && !log_.tuningConfigs.contains(&definition_.definition());
    if (wasCalled || given_.record || llvm::none_of(kernel_.diagnostics, blamesNone) ||
        llvm::none_of(kernel_.values, isBlank))
      return;
    for (const KernelValue &value : llvm::make_filter_range(kernel_.values, isBlank))
      missing_.push_back(value.name);
    std::erase_if(kernel_.values, isBlank);
    std::erase_if(kernel_.diagnostics, blamesNone);
    needsValues_ = true;
    hasFailed_ = llvm::any_of(kernel_.diagnostics, isError);
  }

  /// Values that are meant for another branch of the enclosing function say nothing about this kernel.
  void excuseOtherBranch() {
    auto restsOnValues = [](const Diagnostic &finding) {
      return isError(finding) && finding.code != Code::UnknownApi && finding.code != Code::UndefinedName;
    };
    if (!isUnreached_ || std::erase_if(kernel_.diagnostics, restsOnValues) == 0)
      return;
    hasFailed_ = llvm::any_of(kernel_.diagnostics, isError);
    needsValues_ = true;
    for (const Node *outer : llvm::drop_end(definition_.chain))
      for (const Node *parameter : missing_.empty() ? (*outer)[2].children : ArrayRef<const Node *>())
        missing_.push_back(parameter->text.str());
  }

  void askForValues() {
    std::string names, flags, directive;
    for (const std::string &name : missing_) {
      names += (names.empty() ? "`" : &name == &missing_.back() ? " and `" : ", `") + name + "`";
      flags += " -D " + name + "=...";
      directive += (directive.empty() ? " " : ", ") + name + "=...";
    }
    add(Code::NeedsValues, {kernel_.range, {}},
        missing_.empty()
            ? "`" + kernel_.name + "` was given a value that cannot be evaluated"
            : "`" + kernel_.name + "` needs " + (missing_.size() == 1 ? "a value" : "values") + " for " + names +
                  ": write `# <typecheck>" + directive + "` above it, or pass `" + flags.substr(1) + "`");
  }

  void collectRuntimeValues(const launch::Signature &signature) {
    for (const launch::Parameter &parameter : signature.parameters) {
      std::optional<SourcedValue> sourced = parameter.isTensor() ? std::nullopt : given_.find(parameter.name);
      bool isScalar = parameter.kind == launch::Parameter::Kind::Scalar;
      if (!sourced && isScalar)
        sourced = fromCall(*traced_, parameter.name);
      if (!sourced && isScalar && given_.record)
        sourced = given_.record->findLaunched(parameter.name);
      for (auto [node, fallback] : llvm::zip_equal(traced_->parameters(), traced_->defaults))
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

  void conclude() {
    for (Unknown *blocker : blockers_)
      report(*blocker, {});
    if (llvm::any_of(kernel_.values, [](const KernelValue &value) { return value.source == ValueSource::Record; }))
      llvm::append_range(kernel_.diagnostics, given_.record->callerNotices);
    treatNoneAsMissing();
    excuseOtherBranch();
    dropFollowOns();
    // What was not traced may be what defines a function.
    if (hasFailed_ || isUnsupported_)
      std::erase_if(kernel_.foreign.calls, [](const ForeignCall &call) { return !call.isEntry; });
    if (needsValues_) {
      traps::checkWithoutValues(definition_.definition(), kernel_.diagnostics);
      askForValues();
    }
    kernel_.status = hasFailed_       ? KernelStatus::Failed
                     : needsValues_   ? KernelStatus::NeedsValues
                     : isUnsupported_ ? KernelStatus::Unsupported
                                      : KernelStatus::Traced;
    if (kernel_.status != KernelStatus::Traced) {
      // Which sizes a kernel has is not known until it has been traced to the end.
      for (const Definition &flag : session_.request.definitions)
        if (definition_.chain.front()->source().contains(flag.name))
          session_.usedDefinitions.insert(flag.name);
      return;
    }
    llvm::Error invalid = traced_ ? program_.verify() : llvm::createStringError("nothing was traced");
    llvm::Expected<launch::Signature> signature = invalid ? std::move(invalid) : program_.signature();
    if (!signature) {
      kernel_.status = KernelStatus::Failed;
      return add(Code::InternalError, {kernel_.range, {}},
                 "the front end built invalid IR: " + llvm::toString(signature.takeError()));
    }
    collectRuntimeValues(*signature);
    kernel_.program = program_;
  }

  static constexpr size_t maxFindings = 50;

  Session &session_;
  Interpreter &python_;
  CallLog &log_;
  const KernelDefinition &definition_;
  GivenValues &given_;
  Kernel &kernel_;
  ir::Program program_;
  const Function *traced_ = nullptr;
  llvm::StringMap<SourcedValue> constsFromTensors_;
  python::Argument tunedPassConfigs_; ///< Those of the autotune config, which win over the decorator's.
  llvm::DenseSet<const Node *> calledByOuter_;
  std::vector<std::string> missing_;
  std::vector<Unknown *> blockers_; ///< What stopped the kernel before it was traced.
  bool hasFailed_ = false;
  bool needsValues_ = false;
  bool isUnreached_ = false; ///< With these values, an enclosing function does not run the kernel's `def`.
  bool isUnsupported_ = false;
};

} // namespace

std::vector<std::string> specialize(Session &session, const KernelDefinition &definition, GivenValues &given,
                                    Kernel &kernel) {
  return Specializer(session, definition, given, kernel).run();
}

} // namespace tw::language
