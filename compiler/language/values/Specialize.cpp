// Runs the functions around a kernel with their values, and traces it in whichever style it is written.
#include "language/Api.h"
#include "language/ForeignRecorder.h"
#include "language/Signatures.h"
#include "language/values/RecordedValues.h"
#include "language/values/ValueBinder.h"
#include "support/Text.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

using python::Function;
using python::Scope;
using syntax::Kind;
using Style = KernelDefinition::Style;

class Specializer {
public:
  Specializer(Session &session, const KernelDefinition &definition, GivenValues &given, Kernel &kernel)
      : session_(session), python_(session.python), log_(session.log), definition_(definition), given_(given),
        kernel_(kernel), findings_(session, definition, given, kernel), values_(session, given, kernel, findings_) {}

  std::vector<std::string> run() {
    llvm::SaveAndRestore horizon(session_.module.horizon);
    if (auto record = log_.calls.find(definition_.chain.front()); record != log_.calls.end() && !given_.record)
      session_.module.horizon = record->second.horizon;
    else if (definition_.chain.size() == 1 && definition_.style == Style::PrimFunc)
      session_.module.horizon = session_.module.indexOf(definition_.definition());
    program_ = ir::Program::create();
    if (Function *function = reachDefinition()) {
      Interpreter::Outcome outcome = python_.runTask(session_.module, [&] { build(*function); });
      findings_.report(outcome);
    }
    std::vector<std::string> missing = findings_.conclude();
    deliver();
    return missing;
  }

private:
  // ---- Reaching the kernel

  /// Runs the enclosing functions, each with its own values, for the closure that they make.
  Function *reachDefinition() {
    Function *function = nullptr;
    Scope *scope = nullptr;
    for (const Node *node : definition_.chain) {
      if ((*node)[2].is(Kind::Broken)) {
        findings_.noteBrokenDefinition();
        return nullptr;
      }
      if (function) {
        log_.definitions.erase(node);
        log_.primFuncs.clear();
        std::optional<CallRecord> earlier = log_.calls.contains(node) ? std::optional(log_.calls[node]) : std::nullopt;
        log_.calls.erase(node);
        python_.runTask(session_.module,
                        [&] { python_.runBody(*function, *(scope = values_.bindValues(*function, {})), false); });
        if (log_.calls.contains(node))
          values_.noteCalledByOuter(*node);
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
    if (scope)
      findings_.noteUnreached();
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
      if (isTuner && (log_.tuningConfigs.contains(&function.definition) || values_.hasAllValues(function)))
        continue;
      Value value = python_.evaluateIn(*decorator, session_.module, function.closure);
      Value callee = value;
      while (auto *partial = callee.as<python::Partial>())
        callee = partial->callee;
      if (callee.as<python::Native>() && StringRef(callee.as<python::Native>()->name).starts_with("tilelang."))
        python_.call(value, python::Argument{&function});
      else if (value.isUnknown() && (value.as<Unknown>()->isMistake() || syntax::lastNameOf(*decorator) == "jit"))
        findings_.noteBlocker(*value.as<Unknown>());
    }
    // A decorator of the author's own gives its options to `tilelang.jit` when the `def` runs.
    if (!log_.options.contains(&function.definition) && definition_.chain.size() == 1 &&
        definition_.style != Style::Bare)
      python_.runTask(session_.module, [&] { session_.module.findLate(python_, function.name()); });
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
    Scope *scope = values_.bindValues(function, {});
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
    findings_.report(outcome);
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
    findings_.noteBlocker(*result.as<Unknown>());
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
    applyPassConfigs(tracer, values_.tunedPassConfigs().value, values_.tunedPassConfigs().node, true);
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
    Scope *scope = values_.bindValues(function, runtime);
    values_.probeConsts(program_, function, *scope, runtime, tensors);
    Tracer tracer(python_, program_, function.definition);
    tracer.findConst = [&](Call &, StringRef name) { return values_.findConst(function, name); };
    ForeignRecorder foreign(python_);
    finish(tracer, foreign, traceBody(tracer, function, *scope, runtime), function, function);
    traced_ = &function;
  }

  /// Gives the kernel its program, if it was traced to the end.
  void deliver() {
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
      return findings_.add(Code::InternalError, {kernel_.range, {}},
                           "the front end built invalid IR: " + llvm::toString(signature.takeError()));
    }
    values_.collectRuntimeValues(*traced_, *signature);
    kernel_.program = program_;
  }

  Session &session_;
  Interpreter &python_;
  CallLog &log_;
  const KernelDefinition &definition_;
  GivenValues &given_;
  Kernel &kernel_;
  KernelFindings findings_;
  ValueBinder values_;
  ir::Program program_;
  const Function *traced_ = nullptr;
};

} // namespace

std::vector<std::string> specialize(Session &session, const KernelDefinition &definition, GivenValues &given,
                                    Kernel &kernel) {
  return Specializer(session, definition, given, kernel).run();
}

} // namespace tw::language
