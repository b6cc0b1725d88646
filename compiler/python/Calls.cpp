// Defines and calls functions.
#include "python/Generators.h"
#include "python/Host.h"
#include "python/Interpreter.h"
#include "python/Mistakes.h"
#include "python/Native.h"
#include "python/Observer.h"
#include "python/Torch.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::python {

using syntax::Kind;
using syntax::Passing;

namespace {

constexpr size_t maxEscapedItems = 64;

bool holdsYield(const Node &body) {
  bool found = false;
  syntax::walk(body, [&](const Node &node) {
    found = found || node.is(Kind::Yield) || node.is(Kind::YieldFrom);
    return !found && !node.is(Kind::Def) && !node.is(Kind::Lambda);
  });
  return found;
}

const Node *findParameter(const Function &function, llvm::function_ref<bool(const Node &)> test) {
  for (const Node *parameter : function.parameters())
    if (test(*parameter))
      return parameter;
  return nullptr;
}

Unknown *refuseArguments(Interpreter &python, const Function &function, const llvm::Twine &problem,
                         const Node *argument) {
  std::vector<StringRef> names;
  for (const Node *parameter : function.parameters())
    names.push_back(parameter->text);
  return failCall(python, function.name(), problem, argument, names, &function.definition);
}

} // namespace

std::optional<Value> Function::attribute(Interpreter &python, StringRef member) {
  if (attributes.contains(member))
    return attributes[member];
  return member == "__name__" || member == "__qualname__" ? std::optional(python.string(name())) : std::nullopt;
}

bool Function::setAttribute(Interpreter &python, StringRef member, Value value) {
  attributes[member] = value;
  return true;
}

std::optional<Value> Function::call(Interpreter &python, Arguments arguments) {
  if (python.onCall)
    python.onCall(*this, arguments);
  Value scope = python.bindArguments(*this, arguments);
  return scope.isUnknown() ? scope : python.runBody(*this, *scope.as<Scope>(), false);
}

std::optional<Value> Partial::call(Interpreter &python, Arguments arguments) {
  llvm::SmallVector<Argument> all;
  for (const Argument &early : given)
    if (early.name.empty() || llvm::none_of(arguments, [&](const Argument &late) { return late.name == early.name; }))
      all.push_back(early);
  llvm::append_range(all, arguments);
  return python.call(callee, all);
}

std::optional<Value> Cached::attribute(Interpreter &python, StringRef name) {
  return name == "__wrapped__" ? function : python.attribute(function, name);
}

std::optional<Value> Cached::call(Interpreter &python, Arguments arguments) {
  Values parts;
  for (const Argument &argument : arguments)
    llvm::append_values(parts, python.string(argument.name), argument.value);
  Value key = python.tuple(std::move(parts));
  // What a trace makes belongs to that trace.
  if (python.staging() || python.isSpeculating() || findUnknown(key))
    return python.call(function, arguments);
  if (results_.isNone())
    results_ = python.make<Dict>();
  if (std::optional<Value> known = results_.as<Dict>()->find(python, key); known && !known->isUnknown())
    return known;
  Value result = python.call(function, arguments);
  if (!python.hasFindings())
    results_.object()->setItem(python, key, result);
  return result;
}

std::optional<Value> Wrapped::call(Interpreter &python, Arguments arguments) {
  if (python.isExploring && !python.staging())
    python.call(function, arguments);
  return python.call(&decorator, arguments);
}

Value unwrapped(Value function) {
  while (function.as<Cached>() || function.as<Wrapped>())
    function = function.as<Cached>() ? function.as<Cached>()->function : function.as<Wrapped>()->function;
  return function;
}

Value Interpreter::call(Value callee, Arguments arguments) {
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (!step())
    return task_.stop;
  if (callee.isUnknown()) {
    if (task_.staging)
      task_.staging->callUnknown(*callee.as<Unknown>(), arguments);
    return callee;
  }
  std::optional<Value> result = callee.object() ? callee.object()->call(*this, arguments) : std::nullopt;
  return result ? *result : refuse(Code::BadCall, describe(callee) + " cannot be called", callee);
}

/// Gives the Unknown that hides how many arguments there are, if any.
Unknown *Interpreter::evaluateArguments(ArrayRef<const Node *> nodes, llvm::SmallVectorImpl<Argument> &arguments) {
  Unknown *hidden = nullptr;
  for (const Node *node : nodes) {
    bool isSpread = node->is(Kind::Starred) || node->is(Kind::DoubleStarred);
    bool isKeyword = node->is(Kind::Keyword);
    Value value = evaluate(isSpread || isKeyword ? (*node)[0] : *node);
    if (node->is(Kind::Starred))
      value = elements(value);
    else if (Host *host = isSpread && !value.as<Dict>() ? hostOf(*this) : nullptr)
      value = host->ask("keywords", value);
    else if (isSpread && !value.as<Dict>() && !value.isUnknown())
      value = unknown("`**` on " + describe(value) + " is not evaluated", node);
    if (!isSpread) {
      arguments.push_back({value, isKeyword ? node->text : StringRef(), node});
    } else if (value.isUnknown() || !allowSize(arguments.size())) {
      hidden = value.isUnknown() ? value.as<Unknown>() : task_.stop;
    } else if (auto *dict = value.as<Dict>()) {
      for (auto [key, entry] : dict->entries)
        arguments.push_back({entry, key.string().value_or("?"), node});
    } else {
      for (Value item : value.as<Sequence>()->items)
        arguments.push_back({item, {}, node});
    }
  }
  spend(static_cast<int64_t>(arguments.size() / 4));
  return hidden;
}

Value Interpreter::evaluateCall(const Node &node, bool isLoopSubject) {
  bool isDiscarded = discarded_ == &node;
  Value callee = evaluate(node[0]);
  llvm::SmallVector<Argument> arguments;
  if (Unknown *hidden = evaluateArguments(node.children.drop_front(), arguments)) {
    // A method that was to change its object has not.
    if (auto *method = callee.as<Native>(); method && method->self.object() && method->self.object()->isMutable())
      method->self.object()->taint = hidden;
    return call(demand(hidden), {});
  }
  if (isLoopSubject && callee.as<Native>() && callee.as<Native>()->name == "range")
    return task_.staging->range(arguments);
  for (const Argument &argument : arguments)
    if (argument.name == "out" && argument.value.as<Tensor>())
      argument.value.as<Tensor>()->forget(*this);
  if (auto *hidden = callee.as<Unknown>(); hidden || callee.as<Wrapped>()) {
    Value result = call(callee, arguments);
    for (const Argument &argument : arguments)
      escape(argument.value, hidden ? *hidden : callee.as<Wrapped>()->decorator, isDiscarded && hidden);
    return result;
  }
  return call(callee, arguments);
}

/// A function that we cannot see may call the functions that it is given, and write to the tensors. If it is called
/// only for its effect, we take it to change the containers too.
void Interpreter::escape(Value value, Unknown &callee, bool isChanged, int depth) {
  if (!value.object() || value.object()->taint || depth > 2 || !spend(1))
    return;
  auto *sequence = value.as<Sequence>();
  auto *method = value.as<Native>();
  if (auto *tensor = value.as<Tensor>()) {
    tensor->forget(*this);
  } else if (method && method->self.object() && method->self.object()->isMutable()) {
    escape(method->self, callee, true, depth + 1);
  } else if (auto *function = value.as<Function>(); function && !task_.staging) {
    std::vector<Argument> arguments;
    for (auto [parameter, fallback] : llvm::zip_equal(function->parameters(), function->defaults))
      if (!fallback && parameter->passing <= Passing::KeywordOnly)
        arguments.push_back({&callee, parameter->passing == Passing::KeywordOnly ? parameter->text : StringRef()});
    // It may really be called later, when names that it lacks now are bound.
    size_t findings = task_.findings.size();
    speculate(&callee, [&] { call(function, arguments); });
    if (!task_.stop)
      task_.findings.resize(findings);
  } else if (sequence || value.as<Dict>()) {
    for (Value item : sequence && sequence->items.size() <= maxEscapedItems ? Values(sequence->items) : Values())
      escape(item, callee, isChanged, depth + 1);
    bool isEmpty = sequence ? sequence->items.empty() : value.as<Dict>()->entries.empty();
    if (value.object()->isMutable() && (isChanged || isEmpty))
      value.object()->taint = &callee;
  }
  if (value.object()->isMutable())
    escaped_.insert(value.object());
}

/// Whether an expression names a container or an instance that a function which we cannot see was given.
bool Interpreter::mayHaveChanged(const Node &expression) {
  bool found = false;
  syntax::walk(expression, [&](const Node &node) {
    if (node.is(Kind::Name) && !escaped_.empty())
      runTask(*frame().module, [&, outer = &frame()] {
        found = found || escaped_.contains(evaluateIn(node, *outer->module, outer->scope).object());
      });
    return !found;
  });
  return found;
}

Function *Interpreter::makeFunction(const Node &definition, SourceModule &module, Scope *closure) {
  // A method does not see the names of its class's body.
  auto *function = make<Function>(definition, module, closure && closure->isClassBody ? closure->parent : closure);
  for (const Node *parameter : function->parameters())
    function->defaults.push_back(parameter->children[1] ? std::optional(evaluateIn((*parameter)[1], module, closure))
                                                        : std::nullopt);
  return function;
}

Value Interpreter::define(const Node &node) {
  if (node[2].is(Kind::Broken))
    return evaluate(node[2]);
  Values decorators;
  for (const Node *decorator : node[1].children)
    decorators.push_back(evaluate(*decorator));
  Value result = node.is(Kind::Def) ? makeFunction(node, *frame().module, frame().scope) : defineClass(node);
  if (result.as<Function>() && onDefine)
    onDefine(*result.as<Function>());
  for (size_t index = decorators.size(); index-- > 0;) {
    task_.node = &node[1][index];
    Value decorated = call(decorators[index], Argument{result});
    auto *hidden = decorators[index].as<Wrapped>() ? decorated.as<Unknown>() : decorators[index].as<Unknown>();
    bool isWrapped = hidden && !hidden->isMistake() && !task_.staging && result.typeName() == "function";
    result = isWrapped ? make<Wrapped>(result, *hidden) : decorated;
  }
  return result;
}

Value Interpreter::defineClass(const Node &node) {
  auto *type = make<Class>(node.text.str());
  StringRef builtinBase;
  for (const Node *base : node[2].children) {
    Value parent = base->is(Kind::Keyword) ? Value() : evaluate(*base);
    if (Host *host = hostOf(*this); host && host->owns(parent))
      return unsupported("a class with this base is supported only outside traced code", base);
    if (parent.as<Native>() && parent.as<Native>()->name != "object")
      builtinBase = parent.as<Native>()->name;
    type->inherit(parent);
  }
  if (type->isEnum() && (builtinBase == "str" || builtinBase == "int"))
    type->kind = builtinBase == "str" ? Class::Kind::StrEnum : Class::Kind::IntEnum;
  else if (!builtinBase.empty())
    type->inherit(unknown("a class that derives from `" + builtinBase + "` is not evaluated"));
  auto *scope = make<Scope>(*frame().module, frame().scope);
  scope->isClassBody = true;
  inFrame({.module = frame().module, .scope = scope}, [&] {
    execute(node[3]);
    return Value();
  });
  type->members = scope->names;
  for (const Node *statement : node[3].children)
    if (statement->is(Kind::AnnAssign) &&
        !llvm::is_contained({"ClassVar", "KW_ONLY"}, syntax::lastNameOf((*statement)[1])) &&
        !llvm::is_contained(type->fields, (*statement)[0].text))
      type->fields.push_back((*statement)[0].text);
  type->finish(*this);
  return type;
}

Value Interpreter::match(Function &function, Arguments arguments, Members *surplus) {
  ArrayRef<const Node *> parameters = function.parameters();
  const Node *restList =
      findParameter(function, [](const Node &node) { return node.passing == Passing::ExtraPositional; });
  const Node *restDict =
      findParameter(function, [](const Node &node) { return node.passing == Passing::ExtraKeywords; });
  auto *scope = make<Scope>(function.module, function.closure);
  Members &bound = scope->names;
  Values extra;
  Dict *keywords = restDict ? make<Dict>() : nullptr;
  size_t next = 0;
  for (const Argument &argument : arguments) {
    const Node *parameter = nullptr;
    if (!argument.name.empty())
      parameter = findParameter(function, [&](const Node &node) {
        return node.text == argument.name && (node.passing == Passing::Either || node.passing == Passing::KeywordOnly);
      });
    else if (next < parameters.size() && parameters[next]->passing <= Passing::PositionalOnly)
      parameter = parameters[next++];
    std::string problem;
    if (parameter && !bound.insert({parameter->text, argument.value}).second)
      problem = "gets `" + parameter->text.str() + "` twice";
    else if (parameter)
      continue;
    else if (argument.name.empty() && restList)
      extra.push_back(argument.value);
    else if (argument.name.empty())
      problem = "takes at most " + std::to_string(next) + " positional arguments";
    else if (keywords)
      keywords->setItem(*this, string(argument.name), argument.value);
    else if (surplus)
      (*surplus)[argument.name] = argument.value;
    else
      problem = "has no parameter `" + argument.name.str() + "`";
    if (!problem.empty())
      return refuseArguments(*this, function, problem, argument.node);
  }
  if (restList)
    bound[restList->text] = tuple(std::move(extra));
  if (restDict)
    bound[restDict->text] = keywords;
  return scope;
}

Value Interpreter::bindArguments(Function &function, Arguments arguments) {
  Value matched = match(function, arguments);
  auto *scope = matched.as<Scope>();
  if (!scope)
    return matched;
  for (auto [parameter, fallback] : llvm::zip_equal(function.parameters(), function.defaults)) {
    if (scope->names.contains(parameter->text))
      continue;
    if (!fallback)
      return refuseArguments(*this, function, "needs an argument for `" + parameter->text + "`", nullptr);
    scope->names[parameter->text] = *fallback;
  }
  return scope;
}

Value Interpreter::runBody(Function &function, Scope &scope, bool isTraced) {
  // Recursion on an unknown value has no end that we could find.
  for (const Frame *outer = task_.frame; outer && task_.doubt; outer = outer->previous)
    if (outer->function == &function)
      return task_.doubt;
  Frame inner{.module = &function.module, .scope = &scope, .function = &function, .isTraced = isTraced};
  if ((frame().isTraced || frame().caller) && task_.node && reserve(sizeof(Site)))
    inner.caller = &callSites_.emplace_back(site());
  auto [known, isNew] = isGenerator_.try_emplace(&function.body());
  if (isNew)
    known->second = holdsYield(function.body());
  if (known->second)
    inner.yielded = make<Sequence>(Sequence::Kind::Iterator, Values());
  auto body = [&]() -> Value {
    for (Observer *observer : observers)
      observer->onEnter(function, scope);
    if (function.definition.is(Kind::Lambda))
      return evaluate(function.body());
    Flow flow = execute(function.body());
    if (task_.stop || frame().mayHaveReturned)
      return task_.stop ? task_.stop : frame().mayHaveReturned;
    return frame().yielded ? frame().yielded : flow == Flow::Return ? frame().result : Value();
  };
  return inner.yielded ? runAhead(*this, [&] { return inFrame(inner, body); }) : inFrame(inner, body);
}

Value Interpreter::super() {
  Function *method = frame().function;
  Host *host = method && !method->owner && !method->parameters().empty() ? hostOf(*this) : nullptr;
  if (std::optional<Value> owner = host ? host->findGlobal(method->module, "__class__") : std::nullopt)
    return host->ask("make_super", {*owner, frame().scope->names.lookup(method->parameters()[0]->text)});
  if (!method || !method->owner || method->parameters().empty())
    return unknown("`super()` is not evaluated here");
  return makeSuper(*this, *method->owner, frame().scope->names.lookup(method->parameters()[0]->text));
}

} // namespace tw::python
