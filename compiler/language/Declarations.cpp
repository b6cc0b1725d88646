#include "language/Declarations.h"

#include "language/Api.h"
#include "language/Discovery.h"
#include "language/Signatures.h"
#include "python/Torch.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

using python::Builtin;
using python::Function;

CallLog &logOf(Call &call) { return *call.self.as<CallLog>(); }

/// As in TileLang, it sees the variables of enclosing functions as they were at its `def`.
class Macro final : public python::Object {
public:
  explicit Macro(Function &function) : function_(function) {
    syntax::walk(function.body(), [&](const Node &node) {
      python::Scope *scope = node.is(syntax::Kind::Name) ? function.closure : nullptr;
      while (scope && !scope->names.contains(node.text))
        scope = scope->parent;
      if (scope)
        captured_.try_emplace(node.text, scope, scope->names.lookup(node.text));
      return true;
    });
  }
  std::string typeName() const override { return "function"; }
  bool bindsSelf() const override {
    return !function_.parameters().empty() && function_.parameters()[0]->text == "self";
  }

  std::optional<Value> call(Interpreter &python, python::Arguments arguments) override {
    Tracer *tracer = activeTracer(python);
    if (!tracer)
      return python.unknown("a macro works only inside a kernel");
    // One that only returns an expression needs no statement.
    if (tracer->isInExpression() && llvm::any_of(function_.body().children, [](const Node *statement) {
          return !statement->is(syntax::Kind::Return) && !statement->is(syntax::Kind::If) &&
                 !(statement->is(syntax::Kind::Expression) && (*statement)[0].is(syntax::Kind::String));
        }))
      return python.fail(Code::Misplaced,
                         "the macro `" + function_.name() +
                             "` cannot be called inside a run-time `and`, `or` or conditional expression: use an `if`");
    Value bound = python.bindArguments(function_, arguments);
    auto *scope = bound.as<python::Scope>();
    if (!scope)
      return bound;
    for (const Node *parameter : function_.parameters()) {
      Value &value = scope->names[parameter->text];
      const Node *annotation = parameter->children[0];
      if (annotation && llvm::is_contained({"Ref", "Var"}, syntax::lastNameOf(*annotation)))
        value = reference(*tracer, parameter->text, value);
      else if (value.as<Expr>() || value.as<Reference>())
        value = tracer->bind(parameter->text, toExpr(python, value), std::nullopt, Tracer::Binding::Assignment);
    }
    if (std::exchange(isRunning_, true))
      return python.runBody(function_, *scope, true);
    swapCaptured();
    Value result = python.runBody(function_, *scope, true);
    swapCaptured();
    isRunning_ = false;
    return result;
  }

private:
  void swapCaptured() {
    for (auto &[name, held] : captured_)
      if (auto *now = held.first->names.find(name); now != held.first->names.end())
        std::swap(now->second, held.second);
  }

  /// The element's indices are fixed at the call.
  static Value reference(Tracer &tracer, StringRef name, Value value) {
    if (value.isUnknown() || value.as<Region>() || value.as<Reference>())
      return value;
    auto *element = value.as<Expr>();
    if (!element || element->kind != Expr::Kind::Load)
      return tracer.python.fail(
          Code::BadCall,
          "`" + name + "` is a `T.Ref`, so it takes a `T.alloc_var` or an element of a buffer, not " + describe(value));
    auto indices = llvm::map_to_vector(element->operands, [&](Expr *index) { return tracer.let(index); });
    return tracer.python.make<Reference>(*tracer.exprs.load(*element->buffer, indices), tracer.lifetime());
  }

  Function &function_;
  llvm::MapVector<StringRef, std::pair<python::Scope *, Value>> captured_;
  bool isRunning_ = false;
};

class Jit final : public python::Object {
public:
  Jit(CallLog &log, Function &function, StringRef method = {}) : function(function), log_(log), method_(method) {}
  std::string typeName() const override { return "function"; }
  bool bindsSelf() const override { return true; }
  bool setAttribute(Interpreter &python, StringRef name, Value value) override { return true; }

  std::optional<Value> attribute(Interpreter &python, StringRef name) override {
    if (llvm::is_contained({"compile", "get_tir", "get_kernel_source", "par_compile"}, name))
      return python.make<Jit>(log_, function, name);
    return name == "jit_impl" ? this : function.attribute(python, name);
  }

  std::optional<Value> call(Interpreter &python, python::Arguments arguments) override {
    if (method_ == "par_compile")
      return noteFirstConfig(python, arguments);
    // A wrapper that another decorator put around the kernel passes the arguments on.
    if (!function.parameters().empty() && function.parameters()[0]->passing == syntax::Passing::ExtraPositional) {
      auto *prim = python.call(&function, arguments).as<PrimFunc>();
      if (!prim)
        return notRun(python);
      CompileOptions options = log_.options.lookup(&function.definition);
      log_.options.try_emplace(&prim->function.definition, options);
      return compiledKernel(python, log_, *prim, options.outIdx.value);
    }
    log_.noteCall(python, function, arguments);
    bool isKernel = method_.empty() || (method_ == "compile" && !isEager(function.definition));
    return isKernel ? resultOfJit(python, log_, function, arguments) : notRun(python);
  }

  Function &function;

private:
  /// Each config is a dict of keywords or a tuple of arguments.
  Value noteFirstConfig(Interpreter &python, python::Arguments arguments) {
    auto *configs = arguments.empty() ? nullptr : python.elements(arguments[0].value).as<python::Sequence>();
    Value first = configs && !configs->items.empty() ? configs->items[0] : Value();
    std::vector<python::Argument> spread;
    if (auto *keywords = first.as<python::Dict>())
      for (auto [key, value] : keywords->entries)
        spread.push_back({value, key.string().value_or("?")});
    for (Value value : first.as<python::Sequence>() ? first.as<python::Sequence>()->items : Values())
      spread.push_back({value});
    if (!spread.empty())
      log_.noteCall(python, function, spread);
    return notRun(python);
  }

  CallLog &log_;
  StringRef method_;
};

Function *functionOf(Value value) {
  value = python::unwrapped(value);
  if (auto *prim = value.as<PrimFunc>())
    return &prim->function;
  return value.as<Jit>() ? &value.as<Jit>()->function : value.as<Function>();
}

/// What to give for a `func` that is no plain function.
Value notAFunction(Call &call) {
  if (call["func"].typeName() != "function")
    return call.mismatch("func", "a function");
  auto *wrapped = call["func"].as<python::Wrapped>();
  return wrapped ? &wrapped->decorator
                 : call.python.unknown("`" + call.name + "` of such a function is not supported yet");
}

bool isPartlyKnown(Value value) {
  auto *tensor = value.as<python::Tensor>();
  auto *instance = value.as<python::Instance>();
  return (tensor && llvm::is_contained(tensor->shape, python::unknownSize)) ||
         (instance && llvm::any_of(llvm::make_second_range(instance->members), python::findUnknown));
}

/// What a decorator called with options alone gives: itself, waiting for the function.
Value awaitingFunction(Call &call, ArrayRef<Builtin> family) {
  llvm::erase_if(call.named, [](const python::Argument &argument) { return argument.name == "func"; });
  llvm::append_range(call.named, call.keywords);
  auto [prefix, name] = call.name.rsplit('.');
  return call.python.make<python::Partial>(*findBuiltin(call.python, family, name, call.self, prefix.str() + "."),
                                           call.named);
}

void noteOptions(Call &call, const Function &function) {
  auto option = [&](StringRef name) { return call.find(name) ? *call.find(name) : python::Argument(); };
  logOf(call).options.try_emplace(&function.definition,
                                  CompileOptions{option("out_idx"), option("pass_configs"), option("compile_flags")});
}

Value jit(Call &call) {
  if (!call.has("func"))
    return awaitingFunction(call, compilerFunctions());
  Function *function = functionOf(call["func"]);
  if (!function)
    return notAFunction(call);
  logOf(call).options.erase(&function->definition);
  noteOptions(call, *function);
  return call.python.make<Jit>(logOf(call), *function);
}

Value compile(Call &call) {
  if (Function *function = functionOf(call["func"]))
    noteOptions(call, *function);
  auto *prim = call["func"].as<PrimFunc>();
  return prim ? compiledKernel(call.python, logOf(call), *prim, call["out_idx"]) : notRun(call.python);
}

Value autotune(Call &call) {
  if (!call.has("func"))
    return awaitingFunction(call, compilerFunctions());
  if (Function *function = functionOf(call["func"]); function && call.has("configs"))
    logOf(call).tuningConfigs[&function->definition] = *call.find("configs");
  return call["func"];
}

/// What `AutoTuner.from_kernel` gives.
class Tuner final : public python::Object {
public:
  Tuner(CallLog &log, Function &kernel) : log(log), kernel(kernel) {}
  std::string typeName() const override { return "autotuner"; }

  std::optional<Value> attribute(Interpreter &python, StringRef name) override {
    static const Builtin methods[] = {
        {"set_compile_args", "out_idx=, *rest, pass_configs=, **options", setCompileArguments, Builtin::SeesUnknown},
        {"set_profile_args", "*rest, **options", [](Call &call) { return call.self; }, Builtin::SeesUnknown},
    };
    return findBuiltin(python, methods, name, this);
  }

  CallLog &log;
  Function &kernel;

private:
  static Value setCompileArguments(Call &call) {
    Tuner &tuner = *call.self.as<Tuner>();
    Call forLog(call.python, call.name, &tuner.log);
    forLog.named = call.named;
    noteOptions(forLog, tuner.kernel);
    return call.self;
  }
};

Value tunerFromKernel(Call &call) {
  Function *kernel = functionOf(call["kernel"]);
  if (!kernel)
    return notRun(call.python);
  logOf(call).tuningConfigs[&kernel->definition] = *call.find("configs");
  return call.python.make<Tuner>(logOf(call), *kernel);
}

Value primFunc(Call &call) {
  if (!call.has("func"))
    return awaitingFunction(call, declarationFunctions());
  auto *function = call["func"].as<Function>();
  if (!function || !function->definition.is(syntax::Kind::Def))
    return notAFunction(call);
  return logOf(call).primFuncs.emplace_back(call.python.make<PrimFunc>(call.python, *function));
}

Value macro(Call &call) {
  if (!call.has("func"))
    return awaitingFunction(call, declarationFunctions());
  return call["func"].as<Function>() ? call.python.make<Macro>(*call["func"].as<Function>()) : notAFunction(call);
}

/// "M" gives one value, and "M, N" or "M N" a tuple.
Value forEachName(Call &call, llvm::function_ref<Value(StringRef)> make) {
  llvm::SmallVector<StringRef> names;
  llvm::SplitString(call.string("name"), names, ", \t\n");
  Values values;
  for (StringRef name : names)
    values.push_back(make(name));
  if (values.empty())
    return call.mismatch("name", "one or more names");
  return values.size() == 1 ? values[0] : call.python.tuple(std::move(values));
}

Value dynamic(Call &call) {
  DType dtype = dtypeArgument(call, "dtype", DType::Int32);
  if (!isInteger(dtype))
    return call.fail(Code::TypeMismatch, "dtype", "a size is an integer, not " + nameOf(dtype));
  return forEachName(call, [&](StringRef name) { return Exprs(call.python).symbol(name, dtype); });
}

Value variable(Call &call) {
  std::optional<DType> dtype = parseDType(call["dtype"].string().value_or(""));
  if (!dtype || !isInteger(*dtype))
    return call.python.unknown("`" + call.name + "` is supported only for a size");
  return Exprs(call.python).symbol(call.string("name"), *dtype);
}

Value constants(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || !tracer->findConst)
    return call.fail(Code::Misplaced, {},
                     "`T.const` works only in the body of a `@tilelang.jit` function that has no `@T.prim_func`");
  return forEachName(call, [&](StringRef name) { return tracer->findConst(call, name); });
}

constexpr StringRef jitSignature = "func=, *, out_idx=, target=, target_host=, execution_backend=, verbose=, "
                                   "pass_configs=, debug_root_path=, compile_flags=";

const Builtin packageFunctions[] = {
    {"jit", jitSignature, jit, Builtin::SeesUnknown},
    {"lazy_jit", jitSignature, jit, Builtin::SeesUnknown},
    {"compile", "func=, out_idx=, execution_backend=, target=, target_host=, verbose=, pass_configs=, compile_flags=",
     compile, Builtin::SeesUnknown},
    {"JITKernel", "func=, out_idx=, *rest, pass_configs=, compile_flags=, **options", compile, Builtin::SeesUnknown},
    {"autotune", "func=, *, configs=, **options", autotune, Builtin::SeesUnknown},
    {"from_kernel", "kernel, configs", tunerFromKernel, Builtin::SeesUnknown | Builtin::Partial},
};

const Builtin functions[] = {
    {"prim_func", "func=, **options", primFunc},
    {"macro", "func=", macro},
    {"inline", "func=", macro},
    {"const", "name, dtype=", constants, demands},
    {"dynamic", "name, dtype=", dynamic},
    {"Var", "name, dtype, span=", variable, Builtin::Partial},
    {"symbolic", "name, dtype=", dynamic},
    {"dtype", "value",
     [](Call &call) { return call.python.call(*findBuiltin(call.python, hostFunctions(), "DataType"), call.named); }},
    {"meta_var", "value", [](Call &call) { return call["value"]; }},
};

} // namespace

ArrayRef<Builtin> declarationFunctions() { return functions; }

ArrayRef<Builtin> compilerFunctions() { return packageFunctions; }

PrimFunc::PrimFunc(Interpreter &python, Function &function) : function(function), horizon_(function.module.horizon) {
  for (python::Scope *scope = function.closure; scope; scope = scope->parent)
    python.reserve(scopes_.emplace_back(scope->names).size() * 4 * sizeof(Value));
}

void PrimFunc::swapScopes() {
  python::Scope *scope = function.closure;
  for (python::Members &names : scopes_)
    std::swap(names, std::exchange(scope, scope->parent)->names);
  std::swap(horizon_, function.module.horizon);
}

void PrimFunc::asDefined(llvm::function_ref<void()> work) {
  swapScopes();
  work();
  swapScopes();
}

void CallLog::noteDefinition(Function &function) {
  if (watched.contains(&function.definition))
    definitions[&function.definition] = &function;
}

void CallLog::noteCall(Interpreter &python, Function &function, python::Arguments arguments) {
  auto earlier = calls.find(&function.definition);
  if (!watched.contains(&function.definition) || (earlier != calls.end() && earlier->second.unknowns == 0))
    return;
  CallRecord record{{}, python.site().node, function.module.horizon};
  Value matched;
  python.runTask(function.module, [&] { matched = python.match(function, arguments, &record.values); });
  if (matched.isUnknown())
    return;
  for (const auto &entry : matched.as<python::Scope>()->names)
    record.values.insert(entry);
  size_t runtimeUnknowns = 0;
  for (auto [name, value] : record.values) {
    if (!python::findUnknown(value) && !isPartlyKnown(value))
      continue;
    ++record.unknowns;
    for (const Node *parameter : function.parameters())
      if (parameter->text == name && roleOf(python, function, *parameter) != ParameterRole::Host)
        ++runtimeUnknowns;
  }
  if (runtimeUnknowns > 0 && isEager(function.definition) && bindsEverySize(python, *this, function, arguments))
    record.unknowns -= runtimeUnknowns;
  record.values.remove_if([](const auto &entry) { return python::findUnknown(entry.second) != nullptr; });
  auto [kept, isFirst] = calls.try_emplace(&function.definition, record);
  if (record.unknowns < kept->second.unknowns)
    kept->second = record;
  if (onRecord)
    onRecord();
}

} // namespace tw::language
